#include "apps/command_line.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>

#include "apps/printing.h"
#include "base/error.h"
#include "base/threads.h"

namespace tailgrad {
namespace {

constexpr int kFailed = 1;
constexpr int kBadUsage = 2;

// CLI11's own range check lets NaN through.
CLI::Validator within(double min, double max) {
  const auto check = [=](const std::string& text) {
    char* end = nullptr;
    const double value = std::strtod(text.c_str(), &end);
    if (*end == '\0' && value >= min && value <= max) return std::string();
    return fmt::format("'{}' is not a number from {} to {}", text, min, max);
  };
  return {check, ""};
}

void add_option(CLI::App& app, const Option& option) {
  const auto add = [&]<class Value>(Value* target) {
    if constexpr (std::is_same_v<Value, bool>) {
      return app.add_flag(option.names, *target, option.help);
    } else {
      CLI::Option* added = app.add_option(option.names, *target, option.help);
      if constexpr (std::is_same_v<Value, std::vector<double>>)
        added->delimiter(',')->allow_extra_args(false);
      if (!option.required && option.given == nullptr && *target != Value{}) added->capture_default_str();
      return added;
    }
  };
  CLI::Option* added = std::visit(add, option.target)->required(option.required);
  if (option.one_value) added->allow_extra_args(false);
  if (option.min != option.max) added->check(within(option.min, option.max));
  if (!option.choices.empty()) added->check(CLI::IsMember(option.choices));
  if (option.given != nullptr) added->each([given = option.given](const std::string&) { *given = true; });
}

int report(std::string_view message, int status) {
  std::fputs(fmt::format("tailgrad: {}\n", printable(message)).c_str(), stderr);
  return status;
}

}  // namespace

int run_command_line(const std::vector<Command>& commands, CommonFlags& common, int argc, char** argv) try {
  CLI::App app(
      "Predicts the latency percentiles of microservices from their traces, and finds load-balancer weights.",
      "tailgrad");
  app.set_version_flag("--version", "tailgrad " TAILGRAD_VERSION);
  app.require_subcommand(0, 1);
  int threads = 0;
  const Option common_options[] = {
      {"--json", &common.json, "Print one JSON object in place of the text"},
      {"--seed", &common.seed, "Seed of every random draw (default: 0)", false, 0, 0x1p64},
      {"--threads", &threads, "Threads to use (default: one a core)", false, 0, 1024},
  };
  const Option device_option{.names = "--device",
                             .target = &common.device,
                             .help = "Where to compute",
                             .choices = {"auto", "cpu", "cuda"}};
  constexpr std::string_view kFluid = "fluid ";
  CLI::App& fluid =
      *app.add_subcommand("fluid", "Find load-balancer weights with a fluid model")->require_subcommand(0, 1);
  std::vector<const CLI::App*> subcommands;
  for (const Command& command : commands) {
    CLI::App& subcommand = command.name.starts_with(kFluid)
                               ? *fluid.add_subcommand(command.name.substr(kFluid.size()), command.summary)
                               : *app.add_subcommand(command.name, command.summary);
    subcommands.push_back(&subcommand);
    for (const Option& option : command.options) add_option(subcommand, option);
    for (const Option& option : common_options) add_option(subcommand, option);
    if (command.computes) add_option(subcommand, device_option);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    std::string name;
    for (auto chosen = app.get_subcommands(); !chosen.empty(); chosen = chosen[0]->get_subcommands())
      name += chosen[0]->get_name() + ' ';
    throw UsageError(fmt::format("{} (see 'tailgrad {}--help')", error.what(), name));
  }

  for (const Command& command : commands) {
    if (!subcommands[&command - commands.data()]->parsed()) continue;
    if (threads > 0) set_thread_count(threads);
    command.run();
    require(std::fflush(stdout) == 0 && std::ferror(stdout) == 0, "cannot write to standard output");
    return 0;
  }
  std::fputs(app.help().c_str(), stderr);
  return kBadUsage;
} catch (const UsageError& error) {
  return report(error.what(), kBadUsage);
} catch (const Interrupted& stop) {
  report(stop.what(), kFailed);
  std::raise(stop.signal);
  return kFailed;
} catch (const std::bad_alloc&) {
  return report("out of memory", kFailed);
} catch (const std::exception& error) {
  return report(error.what(), kFailed);
}

}  // namespace tailgrad
