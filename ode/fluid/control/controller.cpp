#include "ode/fluid/control/controller.h"

#include <cstdlib>
#include <thread>

#include "graph/times.h"
#include "ode/fluid/control/log_marks.h"

namespace tailgrad::fluid {
namespace {

int64_t now_us() {
  using namespace std::chrono;
  return duration_cast<microseconds>(system_clock::now().time_since_epoch()).count();
}

// Only its owner can read it.
struct TemporaryFolder {
  TemporaryFolder() {
    if (::mkdtemp(path.data()) == nullptr) fail("{}: cannot create: {}", path, last_system_error());
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::string path = std::filesystem::temp_directory_path() / "tailgrad-new-logs-XXXXXX";
};

}  // namespace

Controller::Controller(ControlSettings settings)
    : settings_(std::move(settings)),
      haproxy_(settings_.socket),
      file_(settings_.state),
      state_(file_.load(settings_.backends)) {
  for (const std::string& path : settings_.logs)
    require(std::filesystem::exists(path), "{}: there is no such file or folder", path);
  const LogMarks readable(settings_.logs);
  balanced_servers();
  if (settings_.apply) haproxy_.require_admin();
}

std::vector<Server> Controller::balanced_servers() const {
  const std::vector<Server> all = haproxy_.servers(settings_.backends);
  std::vector<Server> servers;
  for (const Server& server : all) {
    if (std::ranges::count(all, server.backend, &Server::backend) > 1) servers.push_back(server);
  }
  require(!servers.empty(), "no backend has two servers that are up and have a weight");
  settings_.policy.check(servers);
  return servers;
}

Window Controller::watch(std::vector<Server>& servers) const {
  Watch watch;
  std::optional<LogMarks> marks;
  const auto end = std::chrono::steady_clock::now() + settings_.interval;
  try {
    marks.emplace(settings_.logs);
    watch = {{now_us()}, balanced_servers()};
  } catch (const Error&) {
    std::this_thread::sleep_until(end);  // An outage is not polled any faster.
    throw;
  }
  std::this_thread::sleep_until(end);
  servers = watch.after = balanced_servers();
  watch.time.end_us = now_us();
  require(weights_of(watch.before) == weights_of(watch.after),
          "the servers or their weights changed meanwhile");
  require(std::ranges::equal(watch.before, watch.after, std::less_equal(), &Server::chosen, &Server::chosen),
          "HAProxy was restarted meanwhile");

  const TemporaryFolder news;
  require(marks->copy_news(news.path), "the logs have nothing new");
  Recording logged;
  try {
    logged = read_recording(news.path, settings_.reading);
  } catch (const Error& error) {
    std::string_view cause = error.what();
    if (cause.starts_with(news.path + ": ")) cause.remove_prefix(news.path.size() + 2);
    fail("what is new in the logs cannot be used: {}", cause);
  }
  logged.path = "the window until " + format_time(watch.time.end_us);
  return window_of(std::move(logged), watch, settings_.policy.goal.level);
}

void Controller::apply(std::span<const Server> servers, const Weights& weights) const {
  // A fit takes a while, and someone may have drained a server since.
  require(weights_of(balanced_servers()) == weights_of(servers),
          "the servers or their weights changed meanwhile");
  haproxy_.set_weights(servers, weights);
}

ControlStep Controller::step() {
  std::this_thread::sleep_for(settings_.settle);
  ControlStep step{++state_.steps};
  std::vector<Server> servers;
  try {
    Window window = watch(servers);
    step.requests = window.requests;
    step.percentile = window.percentile;
    for (const auto& request : window.recording.requests)
      step.rate += request.weight / window.recording.seconds;
    step.decision = decide(settings_.policy, servers, std::move(window), state_);
  } catch (const std::runtime_error& error) {  // The file system's too, as when the disk is full.
    step.decision = {Decision::Action::hold, error.what()};
  }
  step.weights = weights_of(servers);
  file_.save(state_);
  try {
    if (settings_.apply && !step.decision.weights.empty()) {
      apply(servers, step.decision.weights);
      step.applied = true;
    }
  } catch (const Error& error) {
    step.decision = {Decision::Action::hold, error.what()};
  }
  step.time_us = now_us();
  return step;
}

}  // namespace tailgrad::fluid
