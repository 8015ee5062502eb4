// The commands that make key files: keygen and identity.

#include <hivekad/errors.hpp>
#include <hivekad/key_files.hpp>
#include <hivekad/text.hpp>

#include "common/console.hpp"
#include "dhttool/commands.hpp"
#include "dhttool/swarm.hpp"

namespace hivekad::tools {
namespace {

struct MakeSwarmKey {
  std::filesystem::path file;

  Options options() { return {{"FILE", "", "Where to write the key", into(file, parse_path)}}; }

  Result<> run(Report& report) const {
    if (file == "-") {
      return fail(ErrorCode::invalid_argument, "a swarm key is never printed: name a file");
    }
    if (const auto saved = create_swarm_key_file(file); !saved) {
      if (saved.error().code != ErrorCode::refused) return saved;
      return fail(ErrorCode::invalid_argument, "{} exists, and a key is never overwritten",
                  in_quotes(file.string()));
    }
    report.add({{"file", printable(file.string())}});
    if (!report.is_json()) {
      print_line(fmt::format("wrote a swarm key to {}", printable(file.string())));
    }
    return {};
  }
};

struct PrintIdentity {
  std::filesystem::path file;

  Options options() {
    return {{"FILE", "", "A libp2p key file, made if missing", into(file, parse_path)}};
  }

  Result<> run(Report& report) const {
    std::error_code unknown;
    const bool is_new = !std::filesystem::exists(file, unknown);
    const auto peer = load_or_create_identity(file, KeyType::ed25519);
    if (!peer) return peer.error();
    // A mistyped name must not pass for the identity that was meant.
    if (is_new) print_notice("dhttool", "made a new identity in " + file.string());
    warn_if_exposed(file);
    report.add({{"peer_id", peer->to_string()}, {"created", is_new}});
    if (!report.is_json()) print_line(peer->to_string());
    return {};
  }
};

}  // namespace

Command keygen_command(Report& report) {
  return command_of<MakeSwarmKey>("keygen", "Write the key file of a new private swarm",
                                  R"(  dhttool keygen swarm.key
  dhtnode --listen 4001 --swarm-key swarm.key)",
                                  report);
}

Command identity_command(Report& report) {
  return command_of<PrintIdentity>("identity",
                                   "Print the peer id of an identity file, made if it is missing",
                                   R"x(  dhttool identity admin.id
  dhtnode --listen 4001 --allow "$(dhttool identity admin.id)")x",
                                   report);
}

}  // namespace hivekad::tools
