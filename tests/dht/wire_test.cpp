#include <fstream>
#include <map>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <hivekad/text.hpp>
#include <hivekad/value.hpp>

#include "core/crypto.hpp"
#include "dht/wire/native.hpp"
#include "dht/wire/records.hpp"
#include "sim/simulator.hpp"
#include "support/results.hpp"

namespace hivekad::dht {
namespace {

using test::fails;

struct AddressMap : native::Addresses {
  std::string_view of(const PeerId& peer) const override { return known.at(peer); }
  void learn(const PeerId& peer, std::string_view addresses) override { known[peer] = addresses; }

  std::map<PeerId, std::string> known;
};

Result<Reply> reply_in(std::string_view message, AddressMap& addresses) {
  return std::get<native::IncomingReply>(*native::decode_reply(message, addresses)).reply;
}

Bytes bytes_of(const Id& id) {
  return Bytes(std::string(id.bytes()));
}

Value as_tuple(const Record& record) {
  return Tuple{bytes_of(record.key), Bytes(record.subkey), Bytes(record.value), record.expiration};
}

const Id kKey = Id::of("key");
const Id kNode = Id::of("node");
const Record kRecord{kKey, Value("sub").to_msgpack(), "value", 4102444800.0};

TEST(Records, AreMsgpackTuplesAtEverySize) {
  for (const std::size_t size : {0, 200, 221, 222, 255, 256, 65'500, 65'535, 65'536}) {
    Record record = kRecord;
    record.value.assign(size, 'x');
    EXPECT_EQ(encode_record(record), as_tuple(record).to_msgpack()) << size;
    // Nodes of all releases compare these.
    EXPECT_EQ(fmt::format("{:016x}", digest_of({&record, 1})),
              to_hex(as_chars(sha1(encode_record(record)))).substr(0, 16));
  }
}

TEST(Records, DictionariesMatchHivemind) {
  const auto rows = nlohmann::json::parse(std::ifstream(HIVEKAD_VECTORS "/dictionaries.json"));
  ASSERT_EQ(rows.size(), 2);
  for (const auto& row : rows) {
    std::vector<Record> records;
    for (const auto& entry : row["entries"]) {
      const auto packed = [&](const char* field) {
        return Value::parse(entry[field].get<std::string>())->to_msgpack();
      };
      records.push_back({kKey, packed("subkey"), packed("value"), entry["expiration"]});
    }
    const std::string hex = row["msgpack"];
    EXPECT_EQ(to_hex(encode_dictionary(records)), hex);
    EXPECT_EQ(decode_dictionary(kKey, Bytes::from_hex(hex)->str()).value(), records);
  }
  EXPECT_TRUE(fails(decode_dictionary(kKey, Value(List{}).to_msgpack()), ErrorCode::malformed));
}

TEST(Ids, ComeFromBytesHexOrChance) {
  EXPECT_EQ(Id::from_hex(kKey.hex()).value(), kKey);
  EXPECT_EQ(Id::from_bytes(kKey.bytes()).value(), kKey);
  EXPECT_TRUE(fails(Id::from_hex("abcd"), ErrorCode::invalid_argument, "40 hex digits"));
  EXPECT_NE(Id::random(), Id::random());
}

// These spell the messages out as docs/protocol.md does, so a change of the wire format fails here.

TEST(NativeDialect, RequestsAreAsDocumented) {
  const auto check = [](const Request& request, const List& expected) {
    std::string message;
    native::encode_request(message, 7, request);
    EXPECT_EQ(Value::from_msgpack(message).value(), Value(expected));
    std::string again;
    native::encode_request(again, 7, native::decode_request(message)->request.value());
    EXPECT_EQ(again, message);
  };
  check({{}, Ping{}}, {0, 7, nullptr, 0, List{}});
  check({{kNode, 9}, Find{Find::Want::records, 20, {{kKey}, {kKey, "\x01"}}}},
        {1, 7, bytes_of(kNode), 9,
         List{1, 20, List{List(1, bytes_of(kKey)), List{bytes_of(kKey), Bytes("\x01")}}}});
  check({{}, Find{Find::Want::digest, 0, {{kKey}}, Subscription{5, 16, std::chrono::seconds(45)}}},
        {1, 7, nullptr, 0, List{2, 0, List(1, List(1, bytes_of(kKey))), List{5, 16, 45}}});
  check({{kNode, 9, kRevision, Phase::filling}, Ping{3}},
        {0, 7, bytes_of(kNode), 9, List{3}, 1, 1});
  check({{}, Find{.keys = {{kKey, "", {"\x02"}}}, .wants_filled = true}},
        {1, 7, nullptr, 0,
         List{0, 0, List(1, List{bytes_of(kKey), Bytes(""), Bytes("\x02")}), nullptr, true}});
  check({{}, Find{.keys = {{kKey, "", {.start = "\x02", .limit = 9}}}}},
        {1, 7, nullptr, 0,
         List{0, 0, List(1, List{bytes_of(kKey), Bytes(""), Bytes(""), Bytes("\x02"), 9})}});
  Record shortened = kRecord;
  shortened.cutoff = Cutoff{0.5, "signature"};
  Tuple fields = as_tuple(kRecord).as<Tuple>();
  fields.insert(fields.end(), {0.5, Bytes("signature")});
  check({{}, Put{Put::Purpose::write, 0, {shortened}}},
        {2, 7, nullptr, 0, List{0, 0, List(1, fields)}});
  check({{kNode, 9}, Put{Put::Purpose::repair, 0, {kRecord}}},
        {2, 7, bytes_of(kNode), 9, List{1, 0, List(1, as_tuple(kRecord))}});
  check({{}, Put{.known = 77}}, {2, 7, nullptr, 0, List{0, 0, List{}, List{}, 77}});
  check({{}, Find{.known = 77}}, {1, 7, nullptr, 0, List{0, 0, List{}, nullptr, false, 0, 77}});
}

TEST(NativeDialect, RepliesAreAsDocumented) {
  const Contact contact{kKey, sim::peer_numbered(1)};
  AddressMap addresses;
  addresses.known[contact.peer] = "where";
  const List contacts(
      1, List{bytes_of(kKey), Bytes(std::string(contact.peer.bytes())), Bytes("where")});

  const auto check = [&](const Reply::Body& body, const List& expected) {
    std::string message;
    native::encode_reply(message, 7, {{kNode, 9}, body}, addresses);
    EXPECT_EQ(Value::from_msgpack(message).value(),
              Value(List{body.index(), 7, bytes_of(kNode), 9, expected}));
    AddressMap learned;
    const Reply decoded = reply_in(message, learned).value();
    std::string again;
    native::encode_reply(again, 7, decoded, learned);
    EXPECT_EQ(again, message);
  };
  check(Pong{5.0, 3}, {5.0, 3});
  check(FindReply{{{.refusal = "damaged"}}},
        {List{}, List(1, List{List{}, List{}, false, 0, "damaged"})});
  check(FindReply{{{{contact}, {{kRecord}, true}, 0}, {{contact}, {}, 33}}},
        {contacts, List{List{List{0}, List(1, as_tuple(kRecord)), true, 0},
                        List{List{0}, List{}, false, 33}}});
  check(FindReply{.is_watching = true}, {List{}, List{}, true});
  check(PutReply{{{{contact}, {Verdict::over_limit, "full"}}}},
        {contacts, List(1, List{List{0}, 5, "full", false})});
}

TEST(NativeDialect, NoticesAreAsDocumented) {
  std::string message;
  native::encode_notification(message, {5, {kRecord}});
  EXPECT_EQ(*Value::from_msgpack(message),
            Value(List{126, 5, nullptr, 0, List{List(1, as_tuple(kRecord)), false}}));
  AddressMap addresses;
  const auto notification = std::get<Notification>(*native::decode_reply(message, addresses));
  EXPECT_EQ(notification.watch, 5);
  EXPECT_EQ(notification.records, std::vector{kRecord});
}

TEST(NativeDialect, LeavesRoomForLaterReleases) {
  const auto request = [](const List& fields) {
    return native::decode_request(Value(fields).to_msgpack()).value().request;
  };
  EXPECT_TRUE(request({0, 1, nullptr, 0, List{0, "new"}, 1, 0, Map{{"newer", 1}}}));
  EXPECT_EQ(request({0, 1, nullptr, 0, List{}, 2, 9})->sender.phase, Phase::filling);
  EXPECT_TRUE(fails(request({55, 1, nullptr, 0, List{}}), ErrorCode::unsupported, "method 55"));
  EXPECT_TRUE(fails(request({1, 1, nullptr, 0, List{9, 0, List{}}}), ErrorCode::unsupported));

  AddressMap addresses;
  const Value push = List{64, 0, nullptr, 0, List{1, 2}};
  EXPECT_TRUE(
      std::holds_alternative<std::monostate>(*native::decode_reply(push.to_msgpack(), addresses)));
}

TEST(NativeDialect, APeersTextArrivesEscaped) {
  std::string message;
  native::encode_refusal(message, 3, "no\x1b[2J\n");
  AddressMap addresses;
  EXPECT_TRUE(fails(reply_in(message, addresses), ErrorCode::refused, R"(no\x1b[2J\n)"));
}

TEST(NativeDialect, RefusesWhatIsMalformed) {
  AddressMap addresses;
  const auto reply = [&](const List& body) {
    return native::decode_reply(Value(List{1, 1, nullptr, 0, body}).to_msgpack(), addresses);
  };
  EXPECT_TRUE(fails(reply({List{}, List(1, List{List{0}, List{}, false, 0})}), ErrorCode::malformed,
                    "not listed"));
  EXPECT_TRUE(fails(reply(List(1, List{})), ErrorCode::malformed, "missing"));
  EXPECT_TRUE(fails(native::decode_request("\xdd\xff\xff\xff\xff"), ErrorCode::malformed));

  std::string whole;
  native::encode_request(whole, 1, {{kNode, 9}, Put{Put::Purpose::write, 5, {kRecord}}});
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_TRUE(fails(native::decode_request(whole.substr(0, size)), ErrorCode::malformed)) << size;
  }
}

}  // namespace
}  // namespace hivekad::dht
