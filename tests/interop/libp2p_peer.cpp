// Our side of the transport's interop tests. It prints its address, serves "echo", and answers
// each line of its input with one line of JSON.
// Usage: libp2p_peer KEY_FILE ed25519|rsa

#include <iostream>

#include <fmt/format.h>

#include "net/harness.hpp"

namespace {

using namespace hivekad;
using namespace hivekad::net;

template <class Items, class Spell>
std::string json_list(const Items& items, const Spell& spell) {
  std::string text;
  for (const auto& item : items)
    text += fmt::format("{}\"{}\"", text.empty() ? "" : ",", spell(item));
  return "[" + text + "]";
}

std::string identify(Loop& loop, Host& host, const Multiaddr& address) {
  const PeerId id =
      *test::await<PeerId>(loop, [&](const auto& done) { host.connect(address, done); });
  IdentifyInfo identity;
  loop.run([&] { identity = host.peer(id)->identity; });
  return fmt::format(
      R"({{"id": "{}", "agent": "{}", "observed": "{}", "protocols": {}, "addresses": {}}})",
      id.to_string(), identity.agent, identity.observed_address.to_string(),
      json_list(identity.protocols, [](const std::string& name) { return name; }),
      json_list(identity.listen_addresses, [](const Multiaddr& one) { return one.to_string(); }));
}

std::string ping(Loop& loop, Host& host, const PeerId& peer) {
  const auto time = test::await<Duration>(
      loop, [&](const auto& done) { host.ping(peer, std::chrono::minutes(1), done); });
  return fmt::format(R"({{"seconds": {}}})", to_seconds(*time));
}

std::string echo(Loop& loop, Host& host, const PeerId& peer, std::size_t size) {
  const std::string sent = test::random_bytes(size);
  test::Transcript heard;
  Stream stream;
  loop.run([&] {
    stream = host.open(peer, "echo", heard.events());
    stream.write(sent).value();
  });
  test::wait_until(loop, [&] { return heard.data.size() >= size || heard.over(); });
  loop.run([&] { stream = {}; });
  heard.outcome.value();
  return fmt::format(R"({{"bytes": {}, "same": {}}})", heard.data.size(), heard.data == sent);
}

std::string obey(Loop& loop, Host& host, const std::string& command) {
  std::string target;
  std::cin >> target;
  if (command == "identify") return identify(loop, host, *Multiaddr::parse(target));
  if (command == "ping") return ping(loop, host, *PeerId::parse(target));
  std::size_t size = 0;
  std::cin >> size;
  return echo(loop, host, *PeerId::parse(target), size);
}

void serve(const char* key_file, KeyType type) {
  const PrivateKey key = *load_or_create_key(key_file, type);
  Loop loop;
  std::unique_ptr<Host> host;
  loop.run([&] {
    host = std::make_unique<Host>(loop, key);
    host->add_handler("echo", test::echo).value();
    const Multiaddr address = *host->listen(*Multiaddr::parse("127.0.0.1:0"));
    std::cout << address.with_peer(host->id()).to_string() << '\n' << std::flush;
  });
  for (std::string command; std::cin >> command;) {
    try {
      std::cout << obey(loop, *host, command);
    } catch (const Exception& error) {
      std::cout << fmt::format(R"({{"error": "{}", "message": "{}"}})", to_string(error.code()),
                               error.what());
    }
    std::cout << '\n' << std::flush;
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  serve(argv[1], std::string_view(argv[2]) == "rsa" ? KeyType::rsa : KeyType::ed25519);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
