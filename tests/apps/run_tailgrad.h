#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <functional>
#include <string>
#include <vector>

#include "tests/scratch_folder.h"

namespace tailgrad {

struct Outcome {
  int status;  // -1 after a signal.
  std::string out;
  std::string err;
};

// Runs the built program, with no shell. `meanwhile` gets its process id.
inline Outcome run_tailgrad(std::vector<std::string> arguments,
                            const std::function<void(pid_t)>& meanwhile = {}) {
  const ScratchFolder folder;
  arguments.insert(arguments.begin(), TAILGRAD_PROGRAM);
  std::vector<char*> argv;
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, (folder / "out").c_str(), O_WRONLY | O_CREAT,
                                   0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, (folder / "err").c_str(), O_WRONLY | O_CREAT,
                                   0600);
  pid_t child = 0;
  const int error = posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0 && meanwhile) meanwhile(child);
  int status = 0;
  require(error == 0 && waitpid(child, &status, 0) == child, "cannot run {}", arguments[0]);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_file(folder / "out"), read_file(folder / "err")};
}

}  // namespace tailgrad
