#include "ode/fluid/extract.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/threads.h"
#include "ode/fluid/processor_sharing.h"
#include "ode/fluid/shares.h"

namespace tailgrad::fluid {
namespace {

constexpr size_t kEnoughStays = 100;

using Move = Journeys::Move;

class Extractor {
 public:
  Extractor(std::span<const Recording> recordings, const ExtractSettings& settings)
      : recordings_(recordings),
        settings_(settings),
        deployment_(recordings, settings.groups),
        journeys_(recordings, deployment_) {
    require_one_application(recordings, deployment_);
    const auto latest = std::ranges::max_element(recordings, {}, [](const Recording& recording) {
      return recording.requests.back().root.own.start_us;
    });
    result_.base = settings.base.value_or(latest - recordings.begin());
  }

  Extraction run() {
    add_queues_and_classes();
    result_.measurements.resize(recordings_.size());
    parallel_parts(static_cast<int>(recordings_.size()),
                   [&](int i) { result_.measurements[i] = measure(i); });
    network_.base = result_.measurements[result_.base].setting;
    count_base_visits();
    std::vector<std::vector<double>> work(network_.classes.size());
    for (int32_t queue = 0; queue < std::ssize(network_.queues); ++queue) fit_queue(queue, work);
    parallel_for(std::ssize(work), 4, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        network_.classes[i].service = fit_phase_type(std::move(work[i]), settings_.phases);
    });
    add_routes();
    network_.check();
    return std::move(result_);
  }

 private:
  // The stations come first, under their own numbers. The network's two ways to one are a delay queue.
  void add_queues_and_classes() {
    std::set<std::string> names{""};
    for (const auto& station : deployment_.stations) {
      network_.queues.push_back(
          {.name = station.name, .share = station.share, .host = station.host, .subset = station.subset});
      if (!station.waits) names.insert({station.name, station.family});
    }
    for (const auto& [name, count] : settings_.processors) {
      if (names.contains(name)) continue;
      names.erase("");
      fail("--processors names {}, which is in no recording. They have {:.400}", name,
           fmt::format("{}", fmt::join(names, ", ")));
    }
    network_.groups = deployment_.groups;
    std::map<int32_t, int32_t> delay_queues;
    for (const Journeys::Class& job_class : journeys_.classes) {
      int32_t queue = job_class.station;
      if (job_class.step < 0) {
        const auto [entry, is_new] =
            delay_queues.try_emplace(queue, static_cast<int32_t>(network_.queues.size()));
        if (is_new) network_.queues.push_back({"delay to " + network_.queues[queue].name});
        queue = entry->second;
      }
      network_.classes.push_back({journeys_.name_of(job_class), queue, {}, job_class.awaited});
    }
    for (const Journeys::Log& log : journeys_.logs) {
      auto& by_queue = stays_.emplace_back(network_.queues.size());
      for (const Journeys::Stay& stay : log.stays)
        by_queue[network_.classes[stay.job_class].queue].push_back(stay);
    }
  }

  std::vector<double> shares_in(const Journeys::Log& log) const {
    std::vector<double> shares;
    for (const Group& group : network_.groups) shares.resize(shares.size() + group.size, kLeastWeight);
    for (const auto& [visit, count] : log.visits) {
      if (const int32_t share = network_.queues[visit.second].share; share != kNone) shares[share] += count;
    }
    return normalised(network_.groups, std::move(shares));
  }

  // Several recordings in one folder would otherwise pass for one at their mean.
  void require_one_setting(size_t recording, const Group& group) const {
    constexpr size_t kParts = 6;
    std::vector<int32_t> chosen;
    for (const auto& stay : journeys_.logs[recording].stays) {
      const Journeys::Class& job_class = journeys_.classes[stay.job_class];
      const int32_t share = network_.queues[job_class.station].share;
      if (job_class.step == 0 && share >= group.first && share < group.first + group.size)
        chosen.push_back(job_class.station);
    }
    const size_t size = chosen.size() / kParts;
    if (size == 0) return;
    for (const int32_t station : std::set(chosen.begin(), chosen.end())) {
      std::array<double, kParts> shares{};
      for (size_t i = 0; i < kParts * size; ++i)
        shares[i / size] += chosen[i] == station ? 1 / static_cast<double>(size) : 0;
      const auto [least, most] = std::ranges::minmax(shares);
      require(most - least < 0.1 + 4 / std::sqrt(size),
              "{}: the share of {} moves between {:.2f} and {:.2f}: give each setting of the weights as a "
              "recording of its own",
              recordings_[recording].path, network_.queues[station].name, least, most);
    }
  }

  Measurement measure(size_t number) const {
    for (const Group& group : network_.groups) require_one_setting(number, group);
    const Recording& recording = recordings_[number];
    const double seconds = recording.seconds;
    Measurement measured{
        recording.path, std::ssize(recording.requests), {0, shares_in(journeys_.logs[number])}};
    measured.classes.resize(network_.classes.size());
    for (const auto& stay : journeys_.logs[number].stays)
      measured.classes[stay.job_class] += population_of({&stay, 1}, seconds);
    for (const auto& stays : stays_[number]) measured.queues.push_back(population_of(stays, seconds));

    for (const auto& [root, weight] : recording.requests) {
      measured.setting.rate += weight / seconds;
      measured.in_system += weight / seconds * root.own.seconds();
    }
    for (size_t i = 0; i < kLevels.size(); ++i)
      measured.percentiles[i] = percentile_of(recording.requests, kLevels[i]);
    require(measured.percentiles[0] > 0, "{}: most requests take no time on its clock", recording.path);
    return measured;
  }

  void count_base_visits() {
    std::vector<size_t> counts(network_.classes.size());
    for (const auto& stay : journeys_.logs[result_.base].stays) ++counts[stay.job_class];
    for (size_t i = 0; i < counts.size(); ++i) {
      const Journeys::Class& job_class = journeys_.classes[i];
      if (job_class.step == 0 && counts[i] >= kEnoughStays)
        seen_in_base_.insert({job_class.site, job_class.station});
      in_base_.push_back(counts[i] > 0);
    }
  }

  // Whether a recording speaks for a site's visits to a station.
  bool counts(size_t recording, int32_t site, int32_t station) const {
    return recording == result_.base || !seen_in_base_.contains({site, station});
  }
  bool counts(size_t recording, int32_t job_class) const {
    if (job_class == kNone) return recording == result_.base;
    return !in_base_[job_class] ||
           counts(recording, journeys_.classes[job_class].site, journeys_.classes[job_class].station);
  }

  double processors_of(int32_t queue, Stays busiest) {
    const Deployment::Station& station = deployment_.stations[queue];
    for (const std::string& name : {station.name, station.family, std::string()}) {
      // A part of a core is one slower processor.
      if (settings_.processors.contains(name))
        return std::max(settings_.processors.at(name), 1.0) * station.pods;
    }
    require(!is_sampled(busiest), "sampled traces do not show how many processors {} has: give --processors",
            station.name);
    result_.estimated_queues.push_back(queue);
    return busiest.empty() ? 1 : estimate_processors(busiest);
  }

  void fit_queue(int32_t number, std::vector<std::vector<double>>& work_by_class) {
    Queue& queue = network_.queues[number];
    const auto& measured = result_.measurements;
    const size_t busiest =
        std::ranges::max_element(measured, {}, [&](const Measurement& one) { return one.queues[number]; }) -
        measured.begin();
    const size_t typical = stays_[result_.base][number].size() >= kEnoughStays ? result_.base : busiest;
    if (number < std::ssize(deployment_.stations) && !deployment_.stations[number].waits) {
      queue.processors = processors_of(number, stays_[busiest][number]);
    }
    std::vector<std::vector<double>> work_in(recordings_.size());
    parallel_parts(static_cast<int>(recordings_.size()), [&](int recording) {
      work_in[recording] = work_of(stays_[recording][number], queue.is_delay() ? HUGE_VAL : queue.processors,
                                   recordings_[recording].seconds);
    });

    // Where z cannot match the recording, the work is stretched so that the model still does.
    double stretch = 1;
    if (!queue.is_delay()) {
      const std::vector<double>& work = work_in[typical];
      double busy = 0;
      for (size_t i = 0; i < work.size(); ++i)
        busy += stays_[typical][number][i].weight * work[i] / recordings_[typical].seconds;
      const double population = measured[typical].queues[number];
      queue.smoothing = smoothing_for(population, busy, queue.processors);
      if (busy > 0)
        stretch = population * processor_share(population, queue.processors, queue.smoothing) / busy;
    }
    for (size_t recording = 0; recording < recordings_.size(); ++recording) {
      const std::vector<double>& work = work_in[recording];
      for (size_t i = 0; i < work.size(); ++i) {
        const int32_t job_class = stays_[recording][number][i].job_class;
        if (counts(recording, job_class)) work_by_class[job_class].push_back(work[i] * stretch);
      }
    }
  }

  // An answer goes back to each replica of the caller as often as that one calls.
  double calls_per_visit(int32_t callee_site, const Journeys::Class& caller) const {
    double calls = 0;
    double visits = 0;
    for (size_t recording = 0; recording < recordings_.size(); ++recording) {
      if (!counts(recording, caller.site, caller.station)) continue;
      const Journeys::Log& log = journeys_.logs[recording];
      if (const auto found = log.calls.find({callee_site, caller.station}); found != log.calls.end())
        calls += found->second;
      if (const auto found = log.visits.find({caller.site, caller.station}); found != log.visits.end())
        visits += found->second;
    }
    return calls / visits;
  }

  void add_routes() {
    std::map<Move, double> moves;
    std::map<int32_t, double> departures;
    for (size_t recording = 0; recording < recordings_.size(); ++recording) {
      for (const auto& [move, count] : journeys_.logs[recording].moves) {
        if (!counts(recording, move.from)) continue;
        moves[move] += count;
        if (move.from == kNone) departures[kNone] += count;
      }
      for (const auto& stay : journeys_.logs[recording].stays) {
        if (counts(recording, stay.job_class)) departures[stay.job_class] += stay.weight;
      }
    }
    std::map<std::pair<int32_t, int32_t>, std::vector<int32_t>> classes_of_step;
    for (int32_t i = 0; i < std::ssize(journeys_.classes); ++i)
      classes_of_step[{journeys_.classes[i].site, journeys_.classes[i].step}].push_back(i);

    for (const auto& [move, count] : moves) {
      Route route{move.from, count / departures[move.from], {}, move.kind == Move::Kind::forks};
      for (const int32_t number : classes_of_step[{move.site, move.step}]) {
        const Journeys::Class& target = journeys_.classes[number];
        const int32_t share = network_.queues[target.station].share;
        if (move.kind == Move::Kind::stays) {
          if (target.station == journeys_.classes[move.from].station) route.branches.push_back({number});
        } else {
          route.branches.push_back({number, share,
                                    move.kind == Move::Kind::returns
                                        ? calls_per_visit(journeys_.classes[move.from].site, target)
                                        : 1});
        }
      }
      network_.routes.push_back(std::move(route));
    }
  }

  std::span<const Recording> recordings_;
  const ExtractSettings& settings_;
  Deployment deployment_;
  Journeys journeys_;
  Extraction result_;
  Network& network_ = result_.network;
  std::vector<std::vector<std::vector<Journeys::Stay>>> stays_;  // By recording and queue.
  std::set<std::pair<int32_t, int32_t>> seen_in_base_;           // Often enough: sites with stations.
  std::vector<bool> in_base_;                                    // At all: by class.
};

}  // namespace

Extraction extract(std::span<const Recording> recordings, const ExtractSettings& settings) {
  require(!recordings.empty(), "no recording was given");
  return Extractor(recordings, settings).run();
}

}  // namespace tailgrad::fluid
