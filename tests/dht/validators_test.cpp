#include "dht/validators/validators.hpp"

#include <cmath>
#include <fstream>
#include <random>
#include <regex>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <hivekad/text.hpp>

#include "dht/records/merge.hpp"
#include "dht/validators/tags.hpp"
#include "dht/wire/records.hpp"
#include "support/results.hpp"

namespace hivekad::dht {
namespace {

using test::fails;
using test::succeeds;

constexpr auto kRefused = ErrorCode::refused;

const SigningKey& owner() {
  static const SigningKey key = SigningKey::generate();
  return key;
}

Record record_of(const Value& key, const Value& value, const Value& subkey = {}) {
  return {Id::of(key), subkey.to_msgpack(), value.to_msgpack(), 100};
}

Result<Record> signed_record(const Value& key, const Value& value, const Value& subkey) {
  return Validators::sign({&owner(), 1}, record_of(key, value, subkey));
}

TEST(Signatures, JudgeEveryVectorAsHivemindDoes) {
  const auto rows = nlohmann::json::parse(std::ifstream(HIVEKAD_VECTORS "/signed_records.json"));
  ASSERT_EQ(rows.size(), 9);
  Validators validators;
  for (const auto& row : rows) {
    const auto field = [&](const char* name) {
      return Bytes::from_hex(row[name].get<std::string>())->str();
    };
    Record record{*Id::from_bytes(field("key_id")), field("subkey"), field("value"),
                  row["expiration"].get<double>()};
    EXPECT_EQ(static_cast<bool>(validators.check(record)), row["valid"].get<bool>()) << row["case"];
    if (!row.contains("signed_bytes")) continue;
    EXPECT_EQ(to_item(record).value, Value(Map{{"epoch", 3}}));
    record.value = without_signature(record);
    EXPECT_EQ(to_hex(encode_record(record)), row["signed_bytes"].get<std::string>());
  }
}

TEST(Signatures, AreDemandedOfExactlyWhatCountsAsOwned) {
  const std::regex pattern(R"(\[owner:([^\n]+?)\])");
  const std::vector<std::string> pieces = {"[owner:", "]", "\n", "x", "[", "\r"};
  std::mt19937 random(4);
  Validators validators;
  for (int round = 0; round < 3000; ++round) {
    std::string subkey;
    for (int i = 0; i < 6; ++i) subkey += pieces[random() % pieces.size()];
    std::smatch match;
    const bool owned = std::regex_search(subkey, match, pattern);
    ASSERT_EQ(has_owner(subkey), owned) << printable(subkey);
    ASSERT_EQ(!validators.check({Id(), subkey, "\x01", 100}), owned) << printable(subkey);
    if (!owned) continue;
    ASSERT_EQ(find_tag(subkey, kOwnerTag)->body, match.str(1));
  }
}

TEST(Signatures, CoverATagAnywhereInASubkey) {
  const std::string tag = owner().owner_tag().as<Bytes>().str();
  Validators validators;
  for (const Value& subkey :
       List{owner().owner_tag("a"), tag + "text", Tuple{1, Bytes(tag)}, Bytes(tag + tag)}) {
    EXPECT_TRUE(fails(validators.check(record_of("k", 1, subkey)), kRefused, "not signed"));
    const Record record = signed_record("k", 1, subkey).value();
    EXPECT_TRUE(succeeds(validators.check(record)));
    EXPECT_EQ(to_item(record).owner, owner().fingerprint());
    EXPECT_EQ(to_item(record).value, Value(1));
  }
}

TEST(Signatures, NeedASoundKeyInTheTag) {
  const std::string tag = owner().owner_tag().as<Bytes>().str();
  const std::string open = tag.substr(0, tag.size() - 1);
  // The exponent 65537 is spelled "AAADAQAB" there, and these are 1 with leading zeros.
  const std::string weak = std::regex_replace(tag, std::regex("AAADAQAB"), "AAADAAAB");
  Validators validators;
  for (const std::string& bad : {open + " comment]", open + "AAAA]", open.substr(0, 99) + "]", weak,
                                 std::string("[owner:ssh-rsa ]"), std::string("[owner:me]")}) {
    EXPECT_TRUE(fails(validators.check(record_of("k", 1, bad)), kRefused, "bad owner tag")) << bad;
  }
}

TEST(Signatures, NeverEatTextThatLooksLikeOne) {
  for (const char* text : {"a [signature:AAAA] b", "a [signature:"}) {
    EXPECT_EQ(to_item(signed_record("k", text, "free").value()).value, Value(text));
    EXPECT_TRUE(fails(signed_record("k", text, owner().owner_tag()), ErrorCode::invalid_argument,
                      "cannot contain"));
  }
}

TEST(Types, ConvertNothing) {
  using namespace types;
  struct Case {
    Type type;
    List good;
    List bad;
  };
  const std::vector<Case> cases = {
      {integer(), {0, -1, UINT64_MAX}, {1.0, true, "1", nullptr}},
      {integer(0), {0, UINT64_MAX}, {-1, 0.0}},
      {integer(1, 3), {1, 3}, {0, 4, UINT64_MAX}},
      {real(), {1.0, NAN}, {1, true}},
      {real(0), {0.0, INFINITY}, {-0.5, NAN, 1}},
      {boolean(), {true, false}, {1, 0}},
      {text() | none(), {"a", nullptr}, {Bytes("a"), 0}},
      {bytes(), {Bytes("a"), Bytes()}, {"a"}},
      {owned(), {owner().owner_tag("a"), owner().owner_tag()}, {Bytes("a"), "[owner:x]"}},
      {list(integer()), {List{}, List{1, 2}}, {Tuple{1, 2}, List{1, 2.0}}},
      {tuple({text(), any()}),
       {Tuple{"a", 1}, Tuple{"", 2}},
       {List{"a", 1}, Tuple{"a"}, Tuple{1, 1}}},
      {map(text(), real()), {Map{}, Map{{"a", 1.0}}}, {Map{{"a", 1}}, Map{{1, 1.0}}}},
      {fields({{"a", integer()}, {"b", text()}}),
       {Map{{"a", 1}, {"b", ""}}, Map{{"b", ""}, {"a", 1}}},
       {Map{{"a", 1}}, Map{{"a", 1}, {"b", 1}}, Map{{"a", 1}, {"b", ""}, {"c", 1}}}},
  };
  for (const auto& [type, good, bad] : cases) {
    for (const Value& value : good) EXPECT_TRUE(type.accepts(value)) << type.name << " " << value;
    for (const Value& value : bad) EXPECT_FALSE(type.accepts(value)) << type.name << " " << value;
  }
}

TEST(Schemas, CheckShapeSubkeyAndValue) {
  Validators validators;
  validators.add(RecordSchema{
      .prefix = "run",
      .keys = {{"epoch", types::integer(0)},
               {"blob", types::any()},
               {.name = "loss", .value = types::real() | types::none(), .subkey = types::owned()}},
      .allow_other_keys = false});
  const auto refuses = [&](const Record& record, std::string_view why) {
    return fails(validators.check(record), kRefused, why);
  };
  EXPECT_TRUE(succeeds(validators.check(record_of("run_epoch", 3))));
  EXPECT_TRUE(succeeds(validators.check(*signed_record("run_loss", 0.5, owner().owner_tag()))));
  EXPECT_TRUE(
      refuses(record_of("run_epoch", 3.0), "'run_epoch': the value must be int >= 0, not 3.0"));
  EXPECT_TRUE(refuses(record_of("run_epoch", 3, "a"), "no subkeys"));
  EXPECT_TRUE(refuses(record_of("run_loss", 0.5), "only subkeys"));
  EXPECT_TRUE(refuses(record_of("run_loss", 0.5, Bytes("a")), "the subkey must be"));
  EXPECT_TRUE(refuses(*signed_record("run_loss", 1, owner().owner_tag()), "float | None, not 1"));
  EXPECT_TRUE(refuses(record_of("run_blob", Map{{"a", 1}}), "cannot be a map"));
  EXPECT_TRUE(refuses({Id::of("run_blob"), "\xc0", "\xc1", 100}, "bad msgpack"));
  EXPECT_TRUE(refuses(record_of("epoch", 3), "no schema"));
}

TEST(Schemas, OfSeveralApplicationsAddUp) {
  Validators validators;
  validators.add(RecordSchema{.keys = {{"a", types::integer()}}, .allow_other_keys = false});
  validators.add(RecordSchema{.keys = {{"a", types::text()}, {"b", types::text()}},
                              .allow_other_keys = false});
  EXPECT_TRUE(succeeds(validators.check(record_of("a", 1))));
  EXPECT_TRUE(succeeds(validators.check(record_of("a", "x"))));
  EXPECT_TRUE(succeeds(validators.check(record_of("b", "x"))));
  EXPECT_TRUE(fails(validators.check(record_of("a", 1.5)), kRefused, "int, not 1.5; or"));
  EXPECT_TRUE(fails(validators.check(record_of("c", 1)), kRefused, "no schema"));
  validators.add(RecordSchema{});
  EXPECT_TRUE(succeeds(validators.check(record_of("c", 1))));
  EXPECT_FALSE(validators.check(record_of("b", 1)));
}

TEST(Functions, RefuseByAnswerOrByThrowing) {
  Validators validators;
  validators.add([](const Id&, const Item& item) { return item.value != Value(1); });
  validators.add([](const Id&, const Item& item) -> Result<> {
    if (item.value == Value(2)) throw 2;
    if (item.value.as<std::int64_t>() < 10) return {};
    return Error{kRefused, "too\nlarge" + std::string(9999, '!')};
  });
  EXPECT_TRUE(succeeds(validators.check(*signed_record("k", 0, owner().owner_tag()))));
  EXPECT_TRUE(fails(validators.check(record_of("k", 1)), kRefused, "a validator refused it"));
  EXPECT_TRUE(fails(validators.check(record_of("k", 2)), kRefused, "a validator threw"));
  EXPECT_TRUE(fails(validators.check(record_of("k", "x")), kRefused, "a validator threw: "));
  const auto large = validators.check(record_of("k", 10));
  EXPECT_TRUE(fails(large, kRefused, "too\\nlarge"));
  EXPECT_LT(large.error().message.size(), 500);
}

}  // namespace
}  // namespace hivekad::dht
