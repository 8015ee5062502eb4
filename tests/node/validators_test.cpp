#include "core/owner_key.hpp"
#include "dht/validators/signatures.hpp"
#include "node/swarm.hpp"
#include "support/temp_dir.hpp"

namespace hivekad::test {
namespace {

constexpr auto kRefused = ErrorCode::refused;

/// Three holders, one of which has signed a subkey of "k".
class Owned : public testing::Test {
 protected:
  void SetUp() override {
    nodes.push_back(join(nodes[0], {.signing_keys = {owner}}));
    ASSERT_TRUE(succeeds(nodes.back().store("k", "mine", {.ttl = 1h, .subkey = subkey})));
  }

  void expect_intact(const GetResult& found) const {
    ASSERT_TRUE(succeeds(found));
    const Item* item = found->find(subkey);
    ASSERT_NE(item, nullptr);
    EXPECT_EQ(item->value, Value("mine"));
    EXPECT_EQ(item->owner, owner.fingerprint());
  }

  const SigningKey owner = SigningKey::generate();
  const Value subkey = Tuple{owner.owner_tag(), 1};
  const Value equal_subkey = Tuple{owner.owner_tag(), 1.0};
  std::vector<Node> nodes = swarm_of(2);
};

TEST_F(Owned, OnlyItsOwnerChangesIt) {
  Node stranger = client_of(nodes[0]);
  EXPECT_TRUE(succeeds(stranger.store("k", "plain", {.ttl = 2h})));
  for (const Value& target : {subkey, equal_subkey}) {
    EXPECT_TRUE(fails(stranger.store("k", "theirs", {.ttl = 3h, .subkey = target}), kRefused,
                      "belongs to " + owner.fingerprint()));
  }
  expect_intact(stranger.get("k", {.latest = true}));

  ASSERT_TRUE(succeeds(nodes.back().store("k", "newer", {.ttl = 90min, .subkey = subkey})));
  EXPECT_EQ(stranger.get("k", {.latest = true})->items.at(0).value, Value("newer"));
}

TEST_F(Owned, HoldersAndReadersRefuseWhatALaxPeerOffers) {
  // No node would send these, so they are put in one's folder for it to serve and hand over.
  const Id key = Id::of("k");
  const Record bare{key, subkey.to_msgpack(), Value("theirs").to_msgpack(), unix_now() + 9000};
  Record equal = bare;
  equal.subkey = equal_subkey.to_msgpack();
  int round = 0;
  for (const Record& forged : {bare, equal, dht::sign(OwnerKey::generate(), bare).value()}) {
    const Value control = ++round;
    const std::vector<Record> records = {forged,
                                         {key, control.to_msgpack(), "\x01", bare.expiration}};
    const TempDir folder;
    open_disk_store(folder / "records").value()->put(records, unix_now());
    Node lax = join(nodes[0], {.data_dir = folder.path()});
    Node reader = client_of(nodes[0]);
    expect_intact(reader.get("k", {.latest = true}));
    lax.stop();

    // The sound record shows that the batch arrived.
    ASSERT_TRUE(eventually([&] { return nodes[0].status().records == 1U + round; }));
    const auto holders = reader.holders("k").value();
    for (const Holder& holder : holders) {
      if (holder.peer.peer_id != lax.peer_id()) expect_intact(holder.version);
    }
  }
}

TEST(Validators, TellTheWriterWhyAHolderRefused) {
  const auto not_negative = [](const Id& key, const Item& item) -> Result<> {
    if (key != Id::of("count") || item.value.as<std::int64_t>() >= 0) return {};
    return Error{kRefused, "a count is never negative"};
  };
  const RecordSchema schema{.keys = {{"name", types::text()}}};
  const Node holder = Node::start({.validators = {not_negative, schema}}).value();
  Node writer = client_of(holder);
  EXPECT_TRUE(succeeds(writer.store("count", 1)));
  EXPECT_TRUE(fails(writer.store("count", -1), kRefused, "a count is never negative"));
  EXPECT_TRUE(fails(writer.store("count", "one"), kRefused, "a validator threw"));
  EXPECT_TRUE(fails(writer.store("name", 1), kRefused, "must be str, not 1"));
  EXPECT_EQ(writer.get("count")->value, Value(1));
}

TEST(Validators, AddedWhileRunningApplyToReadsAndStores) {
  Node holder = Node::start().value();
  Node reader = client_of(holder);
  ASSERT_TRUE(succeeds(holder.store("k", 1, {.subkey = "good"})));
  ASSERT_TRUE(succeeds(holder.store("k", "x", {.subkey = "bad"})));
  EXPECT_EQ(reader.get("k")->items.size(), 2);

  reader.add_validator(RecordSchema{.keys = {{"k", types::integer(), types::text()}}});
  const Found found = reader.get("k").value();
  ASSERT_EQ(found.items.size(), 1);
  EXPECT_EQ(found.items[0].subkey, Value("good"));
  EXPECT_TRUE(fails(reader.store("k", "y", {.subkey = "worse"}), kRefused, "must be int"));
  EXPECT_EQ(holder.status().records, 2);
}

TEST(Status, CountsPeersAndRecordsUntilTheNodeStops) {
  auto nodes = swarm_of(2);
  ASSERT_TRUE(succeeds(nodes[1].store("k", std::string(1000, 'x'))));
  const Status status = nodes[1].status();
  EXPECT_TRUE(status.healthy);
  EXPECT_EQ(status.peers, 1);
  EXPECT_EQ(status.records, 1);
  EXPECT_GT(status.bytes, 1000);
  nodes[1].stop();
  EXPECT_FALSE(nodes[1].status().healthy);
}

}  // namespace
}  // namespace hivekad::test
