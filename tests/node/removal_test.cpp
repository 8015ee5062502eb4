// Removing and replacing records, by hand and through leases.

#include "node/swarm.hpp"
#include "support/temp_dir.hpp"

namespace hivekad::test {
namespace {

constexpr auto kNotFound = ErrorCode::not_found;
constexpr Duration kYear = 24h * 365;

TEST(Removal, UndoesAMistakeAndLeavesTheKeyUsable) {
  auto nodes = swarm_of(7);
  ASSERT_TRUE(succeeds(nodes[0].store("k", "mistake", {.ttl = kYear})));
  const StoreResult refused = nodes[1].store("k", "right");
  EXPECT_TRUE(fails(refused, ErrorCode::refused, "lives until 2"));
  EXPECT_TRUE(fails(refused, ErrorCode::refused, "--replace"));

  EXPECT_GE(nodes[1].remove("k").replicas, 5);
  for (Node& node : nodes) EXPECT_TRUE(fails(node.get("k"), kNotFound));
  EXPECT_TRUE(fails(nodes[2].remove("k"), kNotFound));

  const StoreResult stored = nodes[3].store("k", nullptr, {.ttl = 1h});
  ASSERT_TRUE(succeeds(stored));
  const Found found = client_of(nodes[4]).get("k").value();
  EXPECT_TRUE(found.value.is_none());
  EXPECT_EQ(found.expiration, stored.expiration);
  EXPECT_NEAR(found.expiration, unix_now() + 3600, 120);
}

TEST(Removal, ReplacingWinsOverAValueOrADictionaryThatLivesLonger) {
  auto nodes = swarm_of(3);
  ASSERT_TRUE(succeeds(nodes[0].store("value", 1, {.ttl = kYear})));
  ASSERT_TRUE(succeeds(nodes[0].store("dictionary", 1, {.ttl = kYear, .subkey = "a"})));
  const std::vector<Write> writes{{"value", 2, 1h}, {"dictionary", 2, 1h}, {"new", 2, 1h}};
  const auto stored = nodes[1].store_many(writes, {.replace = true});
  for (std::size_t i = 0; i < writes.size(); ++i) {
    const Found found = nodes[2].get(writes[i].key).value();
    EXPECT_EQ(found.value, Value(2));
    EXPECT_EQ(found.expiration, stored[i].expiration);
    EXPECT_NEAR(found.expiration, unix_now() + 3600, 120);
  }
}

TEST(Removal, OfASignedSubkeyNeedsItsOwner) {
  const SigningKey key = SigningKey::generate();
  const Value subkey = key.owner_tag();
  auto nodes = swarm_of(2);
  Node owner = join(nodes[0], {.signing_keys = {key}});
  ASSERT_TRUE(succeeds(owner.store("k", "mine", {.ttl = kYear, .subkey = subkey})));
  ASSERT_TRUE(succeeds(owner.store("k", "anybody's", {.subkey = "free"})));

  EXPECT_TRUE(fails(nodes[0].remove("k", {subkey}), ErrorCode::refused, key.fingerprint()));
  EXPECT_TRUE(
      fails(nodes[0].store("k", 1, {.subkey = subkey, .replace = true}), ErrorCode::refused));
  EXPECT_TRUE(fails(nodes[0].remove("k"), ErrorCode::refused, key.fingerprint()));
  const Found found = nodes[1].get("k").value();
  ASSERT_EQ(found.items.size(), 1);
  EXPECT_EQ(found.items[0].value, Value("mine"));

  ASSERT_TRUE(succeeds(owner.remove("k")));
  EXPECT_TRUE(fails(nodes[1].get("k"), kNotFound));
  ASSERT_TRUE(succeeds(owner.store("k", "again", {.subkey = subkey})));
  EXPECT_EQ(nodes[1].get("k").value().items.at(0).owner, key.fingerprint());
}

TEST(Removal, HoldsWhenANodeComesBackOnAnOldDisk) {
  const TempDir folder;
  auto nodes = swarm_of(2);
  Node sleeper = join(nodes[0], {.data_dir = folder.path()});
  ASSERT_EQ(nodes[0].store("k", "old", {.ttl = kYear}).replicas, 3);
  sleeper.stop();
  ASSERT_TRUE(succeeds(nodes[0].remove("k")));

  sleeper = join(nodes[0], {.data_dir = folder.path()});
  EXPECT_TRUE(fails(sleeper.get("k"), kNotFound));
  for (Node& node : nodes) EXPECT_TRUE(node.stop());
  EXPECT_TRUE(sleeper.scan().value().records.at(0).is_removal());
}

TEST(Removal, IsJudgedByValidatorsThatAreFunctions) {
  const auto keep = [](const Id& /*key*/, const Item& item) -> Result<> {
    return item.is_removal ? Error{ErrorCode::refused, "records stay"} : Result<>();
  };
  Node holder = Node::start({.validators = {keep}}).value();
  Node client = client_of(holder);
  ASSERT_TRUE(succeeds(client.store("k", nullptr)));
  EXPECT_TRUE(fails(client.remove("k"), ErrorCode::refused, "records stay"));
  EXPECT_TRUE(succeeds(client.get("k")));
}

class Leases : public testing::Test {
 protected:
  /// Waits for a renewal that began after this call.
  Value after_a_renewal(const Lease& lease) {
    const UnixTime now = unix_now();
    EXPECT_TRUE(eventually([&] { return lease.last_renewal().expiration > now + 1.05; }));
    return nodes[1].get("k").value().value;
  }

  std::vector<Node> nodes = swarm_of(3);
};

TEST_F(Leases, RemoveTheirRecordsHoweverTheyEnd) {
  Lease cancelled = nodes[0].keep_alive("k", 1, {.ttl = 1h, .subkey = "cancelled"}).value();
  Lease dropped = nodes[0].keep_alive("k", 1, {.ttl = 1h, .subkey = "dropped"}).value();
  const Lease stopped = nodes[0].keep_alive("k", 1, {.ttl = 1h, .subkey = "stopped"}).value();
  Lease lingering =
      nodes[0].keep_alive("k", 1, {.ttl = 1h, .subkey = "lingering", .linger = true}).value();
  const auto count = [&] { return nodes[1].get("k").value().items.size(); };

  cancelled.cancel();
  lingering.cancel();
  EXPECT_EQ(count(), 3);
  dropped = {};
  EXPECT_TRUE(eventually([&] { return count() == 2; }));
  nodes[0].stop();
  ASSERT_EQ(count(), 1);
  EXPECT_NE(nodes[1].get("k")->find("lingering"), nullptr);
}

TEST_F(Leases, GoOnWithWhatTheirOwnNodeStores) {
  Lease lease = nodes[0].keep_alive("k", "first", {.ttl = 1s}).value();
  EXPECT_EQ(after_a_renewal(lease), Value("first"));
  ASSERT_TRUE(succeeds(lease.update("updated")));
  EXPECT_EQ(after_a_renewal(lease), Value("updated"));
  ASSERT_TRUE(succeeds(nodes[0].store("k", "stored", {.ttl = 1s})));
  EXPECT_EQ(after_a_renewal(lease), Value("stored"));

  ASSERT_TRUE(succeeds(nodes[0].remove("k")));
  EXPECT_FALSE(lease.update("too late"));
  EXPECT_TRUE(fails(nodes[1].get("k"), kNotFound));
}

TEST_F(Leases, LeaveAnothersLaterValueAlone) {
  Lease lease = nodes[0].keep_alive("k", "mine", {.ttl = 1h}).value();
  ASSERT_TRUE(succeeds(nodes[1].store("k", "theirs", {.ttl = 2h})));
  lease.cancel();
  EXPECT_EQ(nodes[2].get("k").value().value, Value("theirs"));
}

TEST_F(Leases, FailAsAStoreWouldAndMayOutliveTheirNode) {
  const Lease lease = nodes[0].keep_alive("k", 1, {.ttl = 1h}).value();
  EXPECT_TRUE(fails(nodes[1].keep_alive("k", 2), ErrorCode::refused, "lives until"));
  EXPECT_TRUE(fails(nodes[1].keep_alive("k", 2, {.ttl = 0s}), ErrorCode::invalid_argument));
  const auto a_time = std::chrono::seconds(static_cast<std::int64_t>(unix_now()) + 60);
  EXPECT_TRUE(fails(nodes[1].keep_alive("other", 2, {.ttl = a_time}), ErrorCode::invalid_argument,
                    "give a duration"));
  nodes.clear();
  EXPECT_EQ(lease.last_renewal().replicas, 3);
}

}  // namespace
}  // namespace hivekad::test
