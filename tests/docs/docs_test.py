"""The docs against the code that they quote and name."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]


def squeezed(text):
    return " ".join(text.split())


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Docs(unittest.TestCase):
    def test_each_listing_of_the_book_is_in_the_file_that_it_names(self):
        book = "".join(page.read_text() for page in ROOT.glob("docs/book/*.md"))
        listings = re.findall(r"```cpp\n(?:// )?(.*?)\n(.*?)```", book, re.DOTALL)
        self.assertGreater(len(listings), 20)
        for path, code in listings:
            self.assertTrue(squeezed(code) in squeezed((ROOT / path).read_text()), f"not in {path}:\n{code}")

    def test_each_link_leads_to_a_file_and_a_heading(self):
        for page in PAGES:
            prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
            for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
                target = page.parent / path if path else page
                self.assertTrue(target.exists(), f"{page}: {path}")
                if anchor:
                    self.assertIn(anchor, anchors_of(target), page)

    def test_each_equation_has_its_function_and_its_test(self):
        tests = "".join(path.read_text() for path in ROOT.glob("tests/**/*.cpp"))
        rows = re.findall(
            r"`(\S+)` in `(\S+)` \| `(\w+)\.(\w+)`", (ROOT / "docs/book/equations.md").read_text()
        )
        self.assertGreater(len(rows), 15)
        for function, path, suite, case in rows:
            self.assertTrue(function in (ROOT / path).read_text(), f"no {function} in {path}")
            self.assertTrue(f"({suite}, {case})" in squeezed(tests), f"no test {suite}.{case}")


if __name__ == "__main__":
    unittest.main()
