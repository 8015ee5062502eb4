// The socket's file, and the server's life.

#include <fstream>

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "hivemind/client.hpp"

namespace hivekad::test {
namespace {

using ControlSocket = Controlled;
using std::filesystem::exists;

TEST_F(ControlSocket, IsOnlyItsOwnersWhateverTheUmask) {
  const mode_t before = ::umask(0);
  const auto open = ControlServer::start(node_, folder_ / "second");
  ::umask(before);
  ASSERT_TRUE(succeeds(open));
  using std::filesystem::perms;
  EXPECT_EQ(status(folder_ / "second").permissions(), perms::owner_read | perms::owner_write);
}

TEST_F(ControlSocket, RefusesABadPathAndRemovesNothing) {
  const auto start = [&](const std::filesystem::path& path) {
    return ControlServer::start(node_, path);
  };
  std::ofstream(folder_ / "file") << "precious";
  EXPECT_TRUE(fails(start(folder_ / "file"), ErrorCode::local_failure, "exists already"));
  EXPECT_EQ(read_file(folder_ / "file").value(), "precious");
  EXPECT_TRUE(fails(start(path_), ErrorCode::local_failure, "exists already"));
  EXPECT_EQ(verdict_of(ask(number_field(1, 0))), "ok");
  EXPECT_TRUE(fails(start(folder_ / "no/socket"), ErrorCode::local_failure, "no such file"));
  EXPECT_TRUE(fails(start(""), ErrorCode::invalid_argument));
  EXPECT_TRUE(fails(start(folder_ / std::string(108, 'x')), ErrorCode::invalid_argument, "107"));
}

TEST_F(ControlSocket, ClosingEndsEverythingButTheNode) {
  const Listener listener(folder_ / "listener");
  ASSERT_EQ(verdict_of(ask(add_stream_handler(listener, "name"))), "ok");
  const Client session = open_session();
  server_.close();
  EXPECT_FALSE(exists(path_));
  EXPECT_TRUE(session.has_ended());
  EXPECT_TRUE(fails(remote_.open_stream(node_.peer_id(), "name"), ErrorCode::unsupported));
  EXPECT_TRUE(succeeds(node_.store("key", 1)));
  EXPECT_TRUE(succeeds(ControlServer::start(node_, path_)));
}

TEST_F(ControlSocket, ClosesWithItsNode) {
  const Client session = open_session();
  node_.stop();
  EXPECT_TRUE(session.has_ended());
  EXPECT_FALSE(exists(path_));
  EXPECT_TRUE(fails(ControlServer::start(node_, path_), ErrorCode::cancelled));
  EXPECT_FALSE(exists(path_));
}

TEST_F(ControlSocket, AForkedChildKeepsNoConnectionOpen) {
  const Client session = open_session();
  const pid_t child = ::fork();
  while (child == 0) ::pause();  // NOLINT(bugprone-infinite-loop): it is killed below
  ASSERT_GT(child, 0);
  server_.close();
  EXPECT_NO_THROW(EXPECT_TRUE(session.has_ended()));
  ::kill(child, SIGKILL);
  ::waitpid(child, nullptr, 0);
}

TEST_F(ControlSocket, CountsItsSessions) {
  const auto counts_are = [&](std::size_t open, std::size_t total) {
    return eventually([&] {
      const ControlSessions now = server_.sessions();
      return now.open == open && now.total == total;
    });
  };
  EXPECT_TRUE(counts_are(0, 0));
  Client first = open_session();
  const Client second = open_session();
  EXPECT_TRUE(counts_are(2, 2));
  first.close();
  EXPECT_TRUE(counts_are(1, 2));
}

}  // namespace
}  // namespace hivekad::test
