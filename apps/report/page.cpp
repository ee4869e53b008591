#include "apps/report/page.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace tailgrad::report {
namespace {

using Json = nlohmann::json;

constexpr unsigned char kTemplate[] = {
#embed TAILGRAD_REPORT_TEMPLATE  // NOLINT(clang-diagnostic-c23-extensions)
};

template <class Item, class Convert>
Json each(const std::vector<Item>& items, Convert convert) {
  Json array = Json::array();
  for (const Item& item : items) array.push_back(convert(item));
  return array;
}

// No chart shows more digits, and they would triple the file.
Json rounded(double value) { return std::stod(fmt::format("{:.4g}", value)); }

Json axis_json(const Axis& axis) { return {{"label", axis.label}, {"scale", axis.scale}, {"max", axis.max}}; }

Json chart_json(const Chart& chart) {
  const auto series_json = [](const Series& series) -> Json {
    return {{"name", series.name},
            {"style", series.style},
            {"colour", series.colour},
            {"x", series.x},
            {"y", each(series.y, rounded)}};
  };
  return {{"title", chart.title},
          {"x", axis_json(chart.x)},
          {"y", axis_json(chart.y)},
          {"bars", chart.bars},
          {"series", each(chart.series, series_json)}};
}

Json diagram_json(const Diagram& diagram) {
  const auto node_json = [](const Diagram::Node& node) {
    return Json::array({node.label, int{node.marked}});
  };
  const auto edge_json = [](const Diagram::Edge& edge) {
    return Json::array({edge.from, edge.to, edge.label, int{edge.dashed}, int{edge.marked}});
  };
  return {{"title", diagram.title},
          {"nodes", each(diagram.nodes, node_json)},
          {"edges", each(diagram.edges, edge_json)}};
}

Json section_json(const Section& section) {
  return {{"heading", section.heading},
          {"paragraphs", section.paragraphs},
          {"table",
           {{"rows", each(section.table.rows, [](const auto& row) { return Json(row); })},
            {"text_columns", section.table.text_columns}}},
          {"charts", each(section.charts, chart_json)},
          {"diagrams", each(section.diagrams, diagram_json)},
          {"choices", each(section.choices, section_json)}};
}

}  // namespace

std::string as_html(const std::string& title, const std::vector<Section>& sections) {
  const Json report = {{"title", title}, {"sections", each(sections, section_json)}};
  // Without a '<', no name can end the script element that holds the JSON.
  std::string data;
  for (const char letter : report.dump(-1, ' ', false, Json::error_handler_t::replace)) {
    data += letter == '<' ? "\\u003c" : std::string_view(&letter, 1);
  }
  constexpr std::string_view kPlace = "REPORT_AS_JSON";
  std::string page(std::from_range, kTemplate);
  return page.replace(page.find(kPlace), kPlace.size(), data);
}

}  // namespace tailgrad::report
