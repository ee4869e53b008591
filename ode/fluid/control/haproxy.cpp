#include "ode/fluid/control/haproxy.h"

#include <fmt/format.h>
#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <charconv>
#include <chrono>
#include <memory>
#include <ranges>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/text.h"
#include "ode/fluid/balancer_config.h"

namespace tailgrad::fluid {
namespace {

constexpr timeval kSocketPatience{5, 0};
constexpr size_t kLongestReply = 64 << 20;

// The name, if it has only the letters that HAProxy allows in one. So it can never end a command.
std::string plain_name(std::string_view name) {
  require(!name.empty() && percent_encoded(name) == name,
          "the name '{:.80}' cannot stand in HAProxy's commands", name);
  return std::string(name);
}

Descriptor connected(const sockaddr* address, socklen_t size) {
  Descriptor socket(::socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    ::setsockopt(socket.get(), SOL_SOCKET, option, &kSocketPatience, sizeof kSocketPatience);
  return ::connect(socket.get(), address, size) == 0 ? std::move(socket) : Descriptor();
}

Descriptor connect_to(const std::string& address) {
  const size_t colon = address.rfind(':');
  if (colon == std::string::npos || address.contains('/')) {
    sockaddr_un path{.sun_family = AF_UNIX};
    require(!address.empty() && address.size() < sizeof path.sun_path,
            "a socket's path must have from 1 to {} bytes", sizeof path.sun_path - 1);
    address.copy(path.sun_path, address.size());
    return connected(reinterpret_cast<const sockaddr*>(&path), sizeof path);
  }
  const std::string host = address.starts_with('[') ? address.substr(1, colon - 2) : address.substr(0, colon);
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int status = ::getaddrinfo(host.c_str(), address.substr(colon + 1).c_str(), &hints, &found);
  require(status == 0, "{}: is not HOST:PORT: {}", address, ::gai_strerror(status));
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(found, ::freeaddrinfo);
  for (; found != nullptr; found = found->ai_next) {
    if (Descriptor socket = connected(found->ai_addr, found->ai_addrlen)) return socket;
  }
  return Descriptor();
}

using Statistics = std::map<std::string_view, std::string_view>;

// Lines such as S.3.1.18.weight.1:MaP:u32:3, by their start: S for a server or B, and its two numbers.
std::map<std::string_view, Statistics> typed_statistics(std::string_view reply) {
  const auto after = [](std::string_view text, char separator, int count) {
    while (count-- > 0) text.remove_prefix(std::min(text.find(separator), text.size() - 1) + 1);
    return text;
  };
  std::map<std::string_view, Statistics> objects;
  for (const auto range : std::views::split(reply, '\n')) {
    const std::string_view line(range);
    if (!line.starts_with("S.") && !line.starts_with("B.")) continue;
    const std::string_view name = after(line, '.', 4);
    objects[{line.begin(), after(line, '.', 3).begin()}][name.substr(0, name.find('.'))] =
        after(line, ':', 3);
  }
  return objects;
}

int64_t count_in(Statistics& statistics, std::string_view name) {
  int64_t count = 0;
  std::from_chars(statistics[name].begin(), statistics[name].end(), count);
  return count;
}

std::string_view first_line(std::string_view reply) {
  reply.remove_prefix(std::min(reply.find_first_not_of('\n'), reply.size()));
  return reply.substr(0, reply.find('\n'));
}

}  // namespace

Weights weights_of(std::span<const Server> servers) {
  Weights weights;
  for (const Server& server : servers) weights[server.id()] = server.weight;
  return weights;
}

std::string Haproxy::ask(std::string line) const {
  const Descriptor socket = connect_to(address_);
  const auto check = [&](bool done) {
    if (!done)
      fail("{}: HAProxy does not answer: {}", address_, errno == EAGAIN ? "timed out" : last_system_error());
  };
  check(static_cast<bool>(socket));
  line += '\n';
  check(::send(socket.get(), line.data(), line.size(), MSG_NOSIGNAL) == std::ssize(line));
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(kSocketPatience.tv_sec);
  std::string reply;
  std::array<char, 1 << 14> buffer;
  while (const ssize_t count = ::recv(socket.get(), buffer.data(), buffer.size(), 0)) {
    if (count < 0 && errno == EINTR) continue;  // The process was stopped and continued.
    check(count > 0);
    reply.append(buffer.data(), count);
    require(reply.size() < kLongestReply && std::chrono::steady_clock::now() < deadline,
            "{}: the reply does not end", address_);
  }
  require(reply.ends_with("\n\n") || reply == "\n", "{}: the reply is cut off, or is not HAProxy's",
          address_);
  return reply;
}

std::vector<Server> Haproxy::servers(std::span<const std::string> backends) const {
  // HAProxy would take a name for a frontend's, if one shares it. So a backend is asked for by its number.
  // The type 2 is backends, and 6 is those and their servers.
  const std::string listing = ask("show stat -1 2 -1 typed");
  std::map<std::string_view, int64_t> numbers;
  for (auto& [key, statistics] : typed_statistics(listing))
    numbers[statistics["pxname"]] = count_in(statistics, "iid");
  require(!numbers.empty(), "{}: HAProxy lists no backends. It says '{:.80}'", address_, first_line(listing));

  std::vector<Server> found;
  for (const std::string& backend : backends) {
    require(numbers.contains(backend), "{}: HAProxy has no backend '{:.80}'. It has {:.400}", address_,
            backend, fmt::to_string(fmt::join(std::views::keys(numbers), ", ")));
    const std::string reply = ask(fmt::format("show stat {} 6 -1 typed", numbers[backend]));
    auto objects = typed_statistics(reply);
    require(!objects.empty() && objects.begin()->second["pxname"] == backend,
            "{}: HAProxy gives no statistics of {}. It says '{:.80}'", address_, backend, first_line(reply));
    const std::string_view balance = objects.begin()->second["algo"];
    // A socket of level user does not tell.
    require(balance.empty() || balance == "roundrobin" || balance == "random",
            "the backend {} has 'balance {}', and needs 'roundrobin' or 'random(1)'", backend, balance);
    for (auto& [key, statistics] : objects) {
      const auto count = [&](std::string_view name) { return count_in(statistics, name); };
      const std::string_view status = statistics["status"];
      const bool is_up = status.starts_with("UP") || status == "no check";
      if (key[0] != 'S' || !is_up || count("act") == 0 || count("uweight") == 0) continue;
      found.push_back({backend, plain_name(statistics["svname"]), static_cast<int>(count("uweight")),
                       count("lbtot"), count("scur") + count("qcur"),
                       count("hrsp_5xx") + count("econ") + count("eresp")});
    }
  }
  return found;
}

void Haproxy::require_admin() const {
  require(ask("show cli level").contains("admin"), "{}: setting weights needs a socket with 'level admin'",
          address_);
}

void Haproxy::set_weights(std::span<const Server> servers, const Weights& weights) const {
  std::vector<std::string> commands;
  for (const Server& server : servers)
    commands.push_back(
        set_weight_command(plain_name(server.backend), plain_name(server.name), weights.at(server.id())));
  const std::string reply = ask(fmt::format("{}", fmt::join(commands, ";")));
  require(first_line(reply).empty(), "HAProxy refused a weight: {:.200}", first_line(reply));
}

}  // namespace tailgrad::fluid
