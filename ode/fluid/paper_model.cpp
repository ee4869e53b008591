#include "ode/fluid/paper_model.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/files.h"

namespace tailgrad::fluid {
namespace {

constexpr double kRate = 14;

using Matrix = std::vector<std::vector<double>>;

void add_routes(const Matrix& routing, Network& network) {
  network.base.rate = kRate;
  network.routes.push_back({kNone, 1, {{0}}});
  for (int32_t from = 0; from < std::ssize(routing); ++from) {
    Route route{from, 0};
    for (int32_t to = 0; to < std::ssize(routing[from]); ++to) {
      route.probability += routing[from][to];
      if (routing[from][to] > 0) route.branches.push_back({to});
    }
    if (route.branches.size() > 1) {
      network.groups.push_back({"backend", static_cast<int32_t>(network.base.shares.size()),
                                static_cast<int32_t>(route.branches.size())});
      for (Branch& branch : route.branches) {
        branch.share = static_cast<int32_t>(network.base.shares.size());
        network.queues.at(branch.share + 1).share = branch.share;
        network.base.shares.push_back(routing[from][branch.job_class] / route.probability);
      }
    }
    if (!route.branches.empty()) network.routes.push_back(std::move(route));
  }
  network.check();
}

}  // namespace

Network read_paper_model(const std::filesystem::path& path) try {
  const auto json = nlohmann::json::parse(read_file(path));
  Network network;
  for (size_t queue = 0; queue < json.at("processors").size(); ++queue) {
    const bool is_delay = json["processors"][queue].is_null();
    network.queues.push_back(is_delay ? Queue{}
                                      : Queue{"", json["processors"][queue], json.at("smoothing").at(queue)});
  }
  for (const auto& name : json.at("classes")) network.classes.push_back({name.get<std::string>()});
  const auto psi = json.at("Psi").get<Matrix>();
  for (size_t phase = 0; phase < psi.size(); ++phase) {
    const auto number = json.at("class_of_phase").at(phase).get<size_t>();
    JobClass& job_class = network.classes.at(number);
    job_class.queue = json.at("queue_of_phase").at(phase);
    network.queues.at(job_class.queue).name = job_class.name;
    job_class.service.push_back({json.at("A").at(phase).at(number),
                                 phase + 1 < psi.size() ? psi[phase].at(phase + 1) : 0,
                                 json.at("B").at(phase).at(number)});
  }
  add_routes(json.at("P").get<Matrix>(), network);
  return network;
} catch (const nlohmann::json::exception& error) {
  fail("{}: {}", path.string(), error.what());
}

Network paper_sized_network() {
  Network network{{{"frontend", 4, 2.3}, {"backend-v1", 4, 1.7}, {"backend-v2", 4, 2.5}, {"near"}, {"far"}}};
  constexpr std::pair<int32_t, double> kQueuesAndRates[] = {{0, 120},  {0, 220},  {1, 17}, {2, 21},
                                                            {3, 1180}, {3, 1190}, {4, 70}, {4, 70}};
  for (const auto& [queue, rate] : kQueuesAndRates) {
    network.classes.push_back(
        {network.queues[queue].name, queue, {{1, rate, 0}, {0, rate, 0}, {0, 0, rate}}});
  }
  Matrix routing(8, std::vector<double>(8));
  routing[0][4] = 0.6;
  routing[0][6] = 0.4;
  routing[4][2] = routing[2][5] = routing[5][1] = routing[6][3] = routing[3][7] = routing[7][1] = 1;
  add_routes(routing, network);
  return network;
}

}  // namespace tailgrad::fluid
