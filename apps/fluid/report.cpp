#include "apps/fluid/report.h"

#include "apps/printing.h"

namespace tailgrad {
namespace {

constexpr int kPoints = 25;
constexpr size_t kMostCharts = 24;

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : printable(text)) {
    const bool is_markup = std::string_view("<>&\"'").contains(letter);
    safe += is_markup ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return safe;
}

// The plot is 300 by 150. The curve has a gap where the application is overloaded.
std::string chart(const fluid::Model& model, const fluid::Setting& around, int32_t share, double here_ms) {
  const double top_ms = 2.5 * here_ms;
  const auto point = [&](double x, double ms) {
    return std::pair(300 * x, 150 * (1 - std::min(ms / top_ms, 1.0)));
  };
  std::string path;
  char pen = 'M';
  for (int i = 0; i <= kPoints; ++i) {
    const double value = static_cast<double>(i) / kPoints;
    try {
      const fluid::Prediction there =
          model.predict(fluid::with_share(model.network().groups, around, share, value));
      const auto [x, y] = point(value, 1000 * there.percentiles[fluid::kP95]);
      path += fmt::format("{}{:.1f} {:.1f}", std::exchange(pen, 'L'), x, y);
    } catch (const fluid::Overload&) {
      pen = 'M';
    }
  }
  const auto [least, most] =
      std::ranges::minmax(model.seen, {}, [&](const fluid::Setting& one) { return one.shares[share]; });
  const auto [x, y] = point(around.shares[share], here_ms);
  return fmt::format(
      R"(<svg viewBox="-60 -15 380 205" role="img"><title>p95 against the share of {0}</title>)"
      R"(<rect x="{1:.1f}" width="{2:.1f}" height="150" fill="#8882"/><path d="M0 0V150H300" fill="none" stroke="#888"/>)"
      R"(<path d="{3}" fill="none" stroke="#27b" stroke-width="2"/><circle cx="{4:.1f}" cy="{5:.1f}" r="4" fill="#d60"/>)"
      R"(<g text-anchor="end"><text x="-5" y="4">{6:.3g} s</text><text x="-5" y="{5:.1f}">{7:.3g} s</text><text x="-5" y="154">0</text></g>)"
      R"(<g text-anchor="middle"><text y="168">0</text><text x="300" y="168">1</text><text x="150" y="180">share of {0}</text></g></svg>)",
      escaped(model.network().queues[model.network().replicas()[share]].name), 300 * least.shares[share],
      300 * (most.shares[share] - least.shares[share]), path, x, y, top_ms / 1000, here_ms / 1000);
}

}  // namespace

std::string fluid_report(std::span<const std::string> sentences, const Table& table,
                         const fluid::Model& model, const fluid::Setting& around) {
  std::string page =
      R"(<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">)"
      "<title>tailgrad fluid</title><style>:root{color-scheme:light dark}body{font:15px/1.5 "
      "system-ui;max-width:60em;"
      "margin:2em auto;padding:0 1em}td,th{padding:.2em "
      ".8em;text-align:right}td:first-child,th:first-child{text-align:left}"
      "th{border-bottom:1px solid "
      "#888}svg{width:28em;max-width:100%;font-size:11px;fill:currentColor}</style>\n"
      "<h1>Load-balancer weights</h1>\n";
  for (const std::string& sentence : sentences) page += fmt::format("<p>{}</p>\n", escaped(sentence));
  page += "<table>\n";
  for (const auto& row : table) {
    page += "<tr>";
    for (const std::string& cell : row)
      page += fmt::format("<{0}>{1}</{0}>", &row == table.data() ? "th" : "td", escaped(cell));
    page += "</tr>\n";
  }
  page += fmt::format(
      "</table>\n<h2>Predicted p95 at {:.4g} requests a second</h2>\n<p>The other replicas of the group keep "
      "their proportions. "
      "The recorded shares are shaded, and the line ends at overload.</p>\n",
      around.rate);
  const double here_ms = 1000 * model.predict(around).percentiles[fluid::kP95];
  for (size_t share = 0; share < std::min(around.shares.size(), kMostCharts); ++share) {
    page += chart(model, around, static_cast<int32_t>(share), here_ms) + '\n';
  }
  return page + "</html>\n";
}

}  // namespace tailgrad
