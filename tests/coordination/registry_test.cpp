#include <fstream>
#include <future>
#include <numeric>

#include "node/swarm.hpp"
#include "support/temp_dir.hpp"

namespace hivekad::test {
namespace {

using Ids = std::vector<std::int64_t>;

auto in_background(auto call) {
  return std::async(std::launch::async, std::move(call));
}

class Registries : public testing::Test {
 protected:
  Registry member(std::size_t node, std::int64_t dispatchers, std::int64_t workers_each) {
    return Registry::create(nodes_[node], {"r", dispatchers, dispatchers * workers_each, 10min})
        .value();
  }

  std::vector<Node> nodes_ = swarm_of(3);
};

class RegistrySizes : public Registries, public testing::WithParamInterface<std::pair<int, int>> {};

TEST_P(RegistrySizes, WaitersThatCameFirstAreServed) {
  const int dispatchers = GetParam().first;
  const int each = GetParam().second;
  Registry waiter = member(0, dispatchers, each);
  std::vector<std::future<Result<std::string>>> addresses;
  std::vector<std::future<Result<Ids>>> workers;
  for (int id = 0; id < dispatchers; ++id) {
    addresses.push_back(
        in_background([&, id] { return waiter.wait_for_dispatcher(id, kPatiently); }));
    workers.push_back(in_background([&, id] { return waiter.wait_for_workers(id, kPatiently); }));
  }
  auto shutdown = in_background([&] { return waiter.wait_for_shutdown(kPatiently); });

  Registry registrant = member(1, dispatchers, each);
  for (int id = 0; id < dispatchers; ++id) {
    Ids ids(each);
    std::iota(ids.begin(), ids.end(), id * each);
    for (const std::int64_t worker : ids)
      ASSERT_TRUE(succeeds(registrant.register_worker(id, worker)));
    const std::string address = "localhost:" + std::to_string(10'000 + id);
    ASSERT_TRUE(succeeds(registrant.register_dispatcher(id, address)));
    EXPECT_EQ(addresses[id].get().value(), address);
    EXPECT_EQ(workers[id].get().value(), ids);
  }
  EXPECT_EQ(shutdown.wait_for(0s), std::future_status::timeout);
  EXPECT_TRUE(succeeds(member(2, dispatchers, each).shut_down()));
  EXPECT_TRUE(succeeds(shutdown.get()));
}

constexpr std::pair<int, int> kSizes[] = {{1, 1}, {1, 2}, {1, 4},   {2, 1},
                                          {2, 2}, {2, 4}, {32, 16}, {1, 512}};
INSTANTIATE_TEST_SUITE_P(Cases, RegistrySizes, testing::ValuesIn(kSizes));

TEST_F(Registries, RefuseBadNumbersBeforeAnyWaiting) {
  const auto refused = [&](const RegistryOptions& options, std::string_view text) {
    return fails(Registry::create(nodes_[0], options), ErrorCode::invalid_argument, text);
  };
  EXPECT_TRUE(refused({"", 1, 1}, "needs a name"));
  EXPECT_TRUE(refused({"r", 0, 1}, "dispatchers must be from 1"));
  EXPECT_TRUE(refused({"r", 1, 0}, "not 0"));
  EXPECT_TRUE(refused({"r", 2, 3}, "a multiple of the 2 dispatchers"));
  Registry registry = member(0, 2, 4);
  for (const int id : {-1, 2}) {
    const std::string text = "from 0 to 1, not " + std::to_string(id);
    EXPECT_TRUE(fails(registry.register_dispatcher(id, "a"), ErrorCode::invalid_argument, text));
    EXPECT_TRUE(fails(registry.wait_for_dispatcher(id), ErrorCode::invalid_argument, text));
    EXPECT_TRUE(fails(registry.register_worker(id, 0), ErrorCode::invalid_argument, text));
    EXPECT_TRUE(fails(registry.wait_for_workers(id), ErrorCode::invalid_argument, text));
  }
}

TEST_F(Registries, TheFirstAddressWins) {
  Registry first = member(0, 2, 1);
  Registry second = member(1, 2, 1);
  ASSERT_TRUE(succeeds(first.register_dispatcher(0, "localhost:10000", {0s})));
  for (Registry* registry : {&first, &second}) {
    EXPECT_TRUE(fails(
        registry->register_dispatcher(0, "localhost:10001"), ErrorCode::refused,
        "dispatcher 0 is registered at 'localhost:10000', so it cannot be at 'localhost:10001'"));
    EXPECT_TRUE(succeeds(registry->register_dispatcher(0, "localhost:10000")));
    EXPECT_EQ(registry->wait_for_dispatcher(0, {0s}).value(), "localhost:10000");
  }
}

TEST_F(Registries, OfRacingClaimsOneWins) {
  std::vector<Registry> members;
  members.reserve(3);
  for (std::size_t node = 0; node < 3; ++node) members.push_back(member(node, 8, 1));
  for (int id = 0; id < 8; ++id) {
    std::atomic<int> winners = 0;
    std::vector<std::jthread> racers;
    racers.reserve(3);
    for (int i = 0; i < 3; ++i) {
      racers.emplace_back(
          [&, i] { winners += !!members[i].register_dispatcher(id, std::to_string(i)); });
    }
    racers.clear();
    EXPECT_EQ(winners, 1);
  }
}

TEST_F(Registries, AWorkerCountsOnceAndOnlyForItsOwnDispatcher) {
  Registry registry = member(0, 2, 2);
  Registry other = member(1, 2, 2);
  ASSERT_TRUE(succeeds(registry.register_worker(0, 0)));
  ASSERT_TRUE(succeeds(registry.register_worker(0, 0)));
  ASSERT_TRUE(succeeds(other.register_worker(0, 0)));
  EXPECT_TRUE(fails(registry.wait_for_workers(0, {100ms}), ErrorCode::timed_out, "with 1 of 2"));
  ASSERT_TRUE(succeeds(other.register_worker(0, 1)));
  EXPECT_EQ(registry.wait_for_workers(0, {0s}).value(), (Ids{0, 1}));
  EXPECT_TRUE(fails(registry.wait_for_workers(1, {100ms}), ErrorCode::timed_out,
                    "the workers of dispatcher 1, with 0 of 2"));
  EXPECT_TRUE(fails(member(2, 2, 3).wait_for_workers(0), ErrorCode::refused,
                    "we have 2 and 6, and another has 2 and 4"));
}

TEST_F(Registries, ATimeoutNamesTheDispatcherAndTheTime) {
  EXPECT_TRUE(fails(member(0, 1, 1).wait_for_dispatcher(0, {100ms}), ErrorCode::timed_out,
                    "registry 'r': timed out after 0.1 s waiting for dispatcher 0"));
}

TEST_F(Registries, AShutdownEndsOtherWaitsThoughTheFirstMemberIsGone) {
  ASSERT_TRUE(succeeds(member(0, 2, 1).register_dispatcher(0, "gone:1")));
  ASSERT_TRUE(eventually([&] { return nodes_[1].peers().size() == 2; }));
  Registry registry = member(1, 2, 1);
  ASSERT_EQ(registry.wait_for_dispatcher(0, kPatiently).value(), "gone:1");
  auto address = in_background([&] { return registry.wait_for_dispatcher(1, kPatiently); });
  auto workers = in_background([&] { return registry.wait_for_workers(0, kPatiently); });
  nodes_[0].stop();
  EXPECT_TRUE(succeeds(member(2, 2, 1).shut_down()));
  EXPECT_TRUE(fails(address.get(), ErrorCode::closed, "shut down"));
  EXPECT_TRUE(fails(workers.get(), ErrorCode::closed, "shut down"));
  EXPECT_TRUE(fails(registry.register_dispatcher(1, "late:1"), ErrorCode::closed));
  EXPECT_TRUE(fails(registry.register_worker(1, 0), ErrorCode::closed));
  EXPECT_TRUE(succeeds(registry.shut_down()));
  EXPECT_TRUE(succeeds(registry.wait_for_shutdown({0s})));
}

TEST_F(Registries, ANameServesTheNextRunRightAfterAShutdown) {
  for (int run = 0; run < 3; ++run) {
    const std::string address = "host:" + std::to_string(run);
    Registry dispatcher = member(0, 1, run + 1);
    Registry worker = member(1, 1, run + 1);
    EXPECT_TRUE(fails(worker.wait_for_dispatcher(0, {0s}), ErrorCode::timed_out));
    EXPECT_TRUE(fails(worker.wait_for_shutdown({0s}), ErrorCode::timed_out));
    ASSERT_TRUE(succeeds(dispatcher.register_dispatcher(0, address)));
    EXPECT_EQ(worker.wait_for_dispatcher(0, kPatiently).value(), address);
    ASSERT_TRUE(succeeds(worker.register_worker(0, run)));
    ASSERT_TRUE(succeeds(dispatcher.shut_down()));
    EXPECT_TRUE(fails(worker.register_worker(0, run), ErrorCode::closed));
  }
}

TEST(JobFiles, CarryAllThatAMemberOfAPrivateSwarmNeeds) {
  const TempDir folder;
  const auto path = folder.path() / "job.json";
  EXPECT_TRUE(fails(read_job_file(path, {10ms}), ErrorCode::timed_out, "job.json"));
  auto reader = in_background([&] { return read_job_file(path, kPatiently); });

  const std::string key = "/key/swarm/psk/1.0.0/\n/base16/\n" + std::string(64, 'a') + "\n";
  Node seed = Node::start({.swarm_key = key}).value();
  const Map fields = {{"dispatcher_side", "training"}, {"sizes", List{1, 2.5, "é"}}};
  ASSERT_TRUE(succeeds(write_job_file(path, {{"r", 1, 2}, seed.addresses(), key, 90s, fields})));
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(path).permissions(), perms::owner_read | perms::owner_write);

  const JobFile job = reader.get().value();
  EXPECT_EQ(job.timeout, 90s);
  EXPECT_EQ(Value(job.fields), Value(fields));
  Node node = Node::start({.initial_peers = job.seeds, .swarm_key = job.swarm_key}).value();
  EXPECT_TRUE(succeeds(Registry::create(node, job.registry)->register_worker(0, 1)));
  EXPECT_FALSE(Node::start({.initial_peers = job.seeds}));
}

TEST(JobFiles, ThatAreWrongSayWhere) {
  const TempDir folder;
  const auto path = folder.path() / "job.json";
  const auto read = [&](const std::string& members) {
    std::ofstream(path) << "\xef\xbb\xbf{\"name\": \"r\",\r\n" << members << "}\r\n";
    return read_job_file(path);
  };
  const std::string sizes = R"("dispatchers": 2, "workers": 4)";
  EXPECT_EQ(read(sizes + R"(, "timeout": 0.5, "swarm_key": null)")->timeout, 500ms);
  EXPECT_EQ(read(R"("dispatchers": 2.0, "workers": 4e0)")->registry.workers, 4);
  constexpr auto kWrong = ErrorCode::invalid_argument;
  EXPECT_TRUE(fails(read(R"("dispatchers": 2.5)"), kWrong, "a whole number"));
  EXPECT_TRUE(fails(read(R"("dispatchers": 2, "workers": 3)"), kWrong, "a multiple of the 2"));
  EXPECT_TRUE(
      fails(read(R"("dispatchers": "2")"), kWrong, "'dispatchers': it must be a whole number"));
  EXPECT_TRUE(
      fails(read(sizes + R"(, "swarmkey": "")"), kWrong, "'swarmkey': a job file has no such"));
  EXPECT_TRUE(fails(read(sizes + R"(, "swarm_key": "secret")"), kWrong, "'swarm_key'"));
  EXPECT_TRUE(fails(read(sizes + R"(, "name": "s")"), kWrong, "twice"));
  EXPECT_TRUE(fails(read(sizes + R"(, "seeds": [)"), kWrong, "line 2"));
  EXPECT_TRUE(fails(write_job_file(path, {.registry = {"r", 1, 1}, .fields = {{"b", Bytes("x")}}}),
                    kWrong, "JSON cannot hold all of 'fields'"));
}

}  // namespace
}  // namespace hivekad::test
