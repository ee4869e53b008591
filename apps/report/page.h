#pragma once

#include <string>
#include <vector>

#include "base/diagram.h"

// A report as plain data. page.js draws it in the browser, and treats every string as text.
namespace tailgrad::report {

struct Series {
  std::string name;
  std::string style = "line";  // Or dashed, points, path (points joined in order), or bars.
  int colour = 0;              // Into the page's palette, in which -1 is grey.
  std::vector<double> x, y;    // A y that is not finite is a gap. Bars have no x.

  void add(double at, double value) {
    x.push_back(at);
    y.push_back(value);
  }
};

struct Axis {
  std::string label;
  std::string scale = "linear";  // Or logarithmic, or time, in milliseconds since 1970.
  double max = 0;                // If it is above 0, what lies past it is cut off.
};

struct Chart {
  std::string title;
  Axis x, y;
  std::vector<Series> series;
  std::vector<std::string> bars;  // Their names. They lie along x.
};

struct Table {
  std::vector<std::vector<std::string>> rows;  // The first is the heading.
  size_t text_columns = 1;                     // The others are set to the right.
};

struct Section {
  std::string heading;
  std::vector<std::string> paragraphs;
  Table table;
  std::vector<Chart> charts;
  std::vector<Diagram> diagrams;
  std::vector<Section> choices;  // A menu shows one at a time.
};

// One HTML file that needs no network.
std::string as_html(const std::string& title, const std::vector<Section>& sections);

}  // namespace tailgrad::report
