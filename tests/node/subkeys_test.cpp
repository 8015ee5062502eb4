// Reads of one subkey, and of a page of subkeys.

#include "node/swarm.hpp"
#include "support/temp_dir.hpp"

namespace hivekad::test {
namespace {

void fill_subkeys(Node& node, const Key& key, int count, std::size_t value_bytes = 1) {
  std::vector<Write> writes;
  writes.reserve(count);
  for (int subkey = 0; subkey < count; ++subkey) {
    writes.push_back({.key = key, .value = Bytes(std::string(value_bytes, 'v')), .subkey = subkey});
  }
  for (const StoreResult& stored : node.store_many(writes)) ASSERT_TRUE(succeeds(stored));
}

List subkeys_in(const Found& found) {
  List subkeys;
  for (const Item& item : found.items) subkeys.push_back(item.subkey);
  return subkeys;
}

TEST(Subkeys, OneIsReadAlone) {
  const TempDir folder;
  auto nodes = swarm_of(2);
  nodes.push_back(join(nodes[0], {.data_dir = folder.path()}));
  fill_subkeys(nodes[0], "k", 300);
  ASSERT_TRUE(succeeds(nodes[0].remove("k", {.subkey = 8})));
  ASSERT_TRUE(succeeds(nodes[0].store("plain", 1)));
  Node client = client_of(nodes[1]);

  const Found found = client.get("k", {.subkey = 200.0}).value();
  EXPECT_EQ(subkeys_in(found), List(1, 200));
  EXPECT_EQ(found.items.at(0).value, Value(Bytes("v")));
  EXPECT_TRUE(found.next.is_none());
  EXPECT_TRUE(fails(client.get("k", {.subkey = 8}), ErrorCode::not_found));
  EXPECT_TRUE(fails(client.get("k", {.subkey = "other"}), ErrorCode::not_found));

  const auto many = client.get_many({"plain", "k", "missing"}, {.latest = true, .subkey = 1});
  EXPECT_TRUE(fails(many[0], ErrorCode::not_found));
  EXPECT_EQ(subkeys_in(many[1].value()), List(1, 1));
  EXPECT_TRUE(fails(many[2], ErrorCode::not_found));
}

TEST(Subkeys, PagesGiveTheWholeDictionaryInItsOrder) {
  const TempDir folder;
  auto nodes = swarm_of(2);
  nodes.push_back(join(nodes[0], {.data_dir = folder.path()}));
  // A page of these does not fit one reply.
  fill_subkeys(nodes[0], "k", 61, 50'000);
  ASSERT_TRUE(succeeds(nodes[0].remove("k", {.subkey = 30})));
  Node client = client_of(nodes[1]);

  const Found first = client.get("k", {.latest = true, .limit = 30}).value();
  const Found second = client.get("k", {.latest = true, .limit = 30, .after = first.next}).value();
  EXPECT_TRUE(second.next.is_none());
  List subkeys = subkeys_in(first);
  for (const Item& item : second.items) subkeys.push_back(item.subkey);
  EXPECT_EQ(subkeys, subkeys_in(client.get("k").value()));

  EXPECT_EQ(subkeys_in(client.get("k", {.after = 30}).value()), subkeys_in(second));
  EXPECT_TRUE(fails(client.get("k", {.after = 60}), ErrorCode::not_found));
}

TEST(Subkeys, ALoneNodeReadsPagesOfItsOwnCopy) {
  Node node = Node::start().value();
  fill_subkeys(node, "k", 100, 50'000);
  ASSERT_TRUE(succeeds(node.store("plain", 1)));
  const auto found = node.get_many({"k", "plain"}, {.limit = 99});
  EXPECT_EQ(found[0].value().next, Value(98));
  EXPECT_TRUE(found[0].value().local_only);
  EXPECT_EQ(found[1].value().value, Value(1));
  EXPECT_TRUE(node.get_many({}, {.limit = 1}).empty());
}

TEST(Subkeys, SignaturesAndValidatorsApply) {
  const SigningKey key = SigningKey::generate();
  const Value signed_subkey = key.owner_tag();
  auto nodes = swarm_of(2, {.signing_keys = {key}});
  fill_subkeys(nodes[0], "k", 20);
  ASSERT_TRUE(succeeds(nodes[0].store("k", "mine", {.subkey = signed_subkey})));
  Node client = client_of(nodes[1]);
  client.add_validator([](const Id& /*key*/, const Item& item) -> Result<> {
    if (item.subkey == Value(15) || !item.owner.empty()) return {};
    return Error{ErrorCode::refused, "unwanted"};
  });

  const Item item = client.get("k", {.subkey = signed_subkey}).value().items.at(0);
  EXPECT_EQ(item.value, Value("mine"));
  EXPECT_EQ(item.owner, key.fingerprint());
  EXPECT_TRUE(fails(client.get("k", {.subkey = 3}), ErrorCode::not_found));
  EXPECT_EQ(subkeys_in(client.get("k", {.limit = 2}).value()), (List{15, signed_subkey}));
}

TEST(Subkeys, BadOptionsAreRefused) {
  Node node = Node::start().value();
  constexpr auto kInvalid = ErrorCode::invalid_argument;
  EXPECT_TRUE(fails(node.get("k", {.subkey = 1, .limit = 1}), kInvalid, "not for both"));
  EXPECT_TRUE(fails(node.get("k", {.subkey = List{1, 2}}), kInvalid, "cannot be a subkey"));
  EXPECT_TRUE(fails(node.get("k", {.after = List{1, 2}}), kInvalid, "cannot be a subkey"));
}

}  // namespace
}  // namespace hivekad::test
