// Both dialects of the DHT, dictionaries and signed records, fed on into a real Dht.

#include <deque>

#include <hivekad/storage.hpp>

#include "dht/dht.hpp"
#include "dht/validators/tags.hpp"
#include "dht/validators/validators.hpp"
#include "dht/wire/native.hpp"
#include "dht/wire/records.hpp"
#include "dht/wire/stock.hpp"
#include "dht/wire/stock_fit.hpp"
#include "fuzz/harness.hpp"

namespace hivekad::fuzz {
namespace {

using namespace dht;
using namespace std::chrono_literals;

constexpr UnixTime kStart = 1e9;

enum Action {
  kNativeRequest,
  kNativeReply,
  kStockStore,
  kStockFind,
  kStockFindReply,
  kRead,
  kWrite,
  kWatch,
  kRemove,
  kWait,
  kActions
};

const PeerId& peer(std::size_t number) {
  static const std::array peers = {fixed_key(0).peer_id(), fixed_key(1).peer_id(),
                                   fixed_key(2).peer_id()};
  return peers.at(number);
}

struct NoAddresses : native::Addresses {
  std::string_view of(const PeerId& /*peer*/) const override { return {}; }
  void learn(const PeerId& /*peer*/, std::string_view /*addresses*/) override {}
};

std::string native_request(const Request& request) {
  std::string out;
  native::encode_request(out, 1, request);
  return out;
}

std::string native_reply(const Reply& reply) {
  std::string out;
  native::encode_reply(out, 1, reply, NoAddresses());
  return out;
}

std::string native_notice(const Notification& notification) {
  std::string out;
  native::encode_notification(out, notification);
  return out;
}

/// A node whose peers say what the input says. All that it sends must be readable.
class World final : Environment {
 public:
  World() {
    dht_.add_validator([this](const Record& record) { return validators_.check(record); });
    dht_.start();
  }

  void run(const Step& step) {
    switch (static_cast<Action>(step.action % kActions)) {
      case kNativeRequest:
        return on_native_request(step.bytes);
      case kNativeReply:
        return on_native_reply(step.bytes);
      case kStockStore:
        return on_stock_store(step.bytes);
      case kStockFind:
        return on_stock_find(step.bytes);
      case kStockFindReply:
        return on_stock_find_reply(step.bytes);
      case kRead:
        return dht_.read({Id()}, plan_of(step.bytes), 10s, check_read);
      case kWrite:
        return dht_.write({{.value = "\x01", .expiration = unix_now() + 60}}, 10s,
                          [](const std::vector<WriteOutcome>& outcomes) {
                            if (outcomes.at(0).error) accepted(&*outcomes[0].error);
                          });
      case kRemove:
        return dht_.remove(Id(), std::string(kNoSubkey), 10s, [](auto&& /*outcomes*/) {});
      case kWatch:
        return watch(step.bytes.size() % 4);
      default:
        elapsed_ += 20ms * step.action;
        dht_.wake();
    }
  }

 private:
  struct Sent {
    PeerId to;
    RequestId id;
  };

  /// With no bytes it reads the whole key. Otherwise the first is a subkey, and the rest count as
  /// the size of a page that follows it.
  static ReadPlan plan_of(std::string_view bytes) {
    ReadPlan plan = kLatest;
    if (bytes.empty()) return plan;
    plan.wanted.limit = bytes.size() - 1;
    (bytes.size() == 1 ? plan.wanted.subkey : plan.wanted.start) =
        Value(int{bytes[0]}).to_msgpack();
    return plan;
  }

  static void check_read(const std::vector<ReadOutcome>& outcomes) {
    if (outcomes.at(0).error) accepted(&*outcomes[0].error);
    for (const Record& record : outcomes[0].records) {
      require(record.key == Id() && record.expiration > kStart,
              "a read gives its key's live records");
      to_item(record);
    }
  }

  void watch(std::size_t min_subkeys) {
    dht_.watches().close(watch_);
    const auto take = [this] {
      if (dht::Watch* open = dht_.watches().find(watch_)) open->take();
    };
    watch_ = dht_.watches().open({Id(), min_subkeys, take});
  }

  /// A store in memory answers at once.
  Result<Reply> serve(Request request) {
    Result<Reply> reply = Reply();
    dht_.serve(peer(1), std::move(request),
               [&](Result<Reply> served) { reply = std::move(served); });
    if (!accepted(reply)) return reply;
    const auto again = native::decode_reply(native_reply(*reply), addresses_);
    require(again && std::get<native::IncomingReply>(*again).reply, "our reply can be read");
    return reply;
  }

  void on_native_request(std::string_view bytes) {
    auto incoming = native::decode_request(bytes);
    if (!accepted(incoming) || !accepted(incoming->request)) return;
    const std::string encoded = native_request(*incoming->request);
    require(native_request(*native::decode_request(encoded)->request) == encoded,
            "a request comes back");
    accepted(serve(std::move(*incoming->request)));
  }

  void on_native_reply(std::string_view bytes) {
    auto incoming = native::decode_reply(bytes, addresses_);
    if (!accepted(incoming)) return;
    if (auto* reply = std::get_if<native::IncomingReply>(&*incoming))
      answer(std::move(reply->reply));
    if (auto* notification = std::get_if<Notification>(&*incoming)) {
      notification->watch = watch_;
      dht_.on_notification(peer(1), std::move(*notification));
    }
  }

  void on_stock_store(std::string_view bytes) {
    auto request = stock::decode_store(bytes);
    if (!accepted(request)) return;
    for (auto& item : request->items) {
      accepted(serve({request->sender, Put{item.purpose, 0, std::move(item.records)}}));
    }
  }

  void on_stock_find(std::string_view bytes) {
    const auto request = stock::decode_find(bytes);
    if (!accepted(request)) return;
    Find find{Find::Want::records, kBucketSize};
    for (const Id& key : request->keys) find.keys.push_back({key});
    Reply reply;
    dht_.serve(peer(1), {request->sender, std::move(find)},
               [&](Result<Reply> served) { reply = std::move(*served); });
    auto& found = std::get<FindReply>(reply.body);
    stock::fit_for_stock(found, 512);
    const std::string encoded = stock::encode_find_reply(reply.sender, found);
    require(accepted(stock::decode_find_reply(encoded, request->keys)), "our reply can be read");
  }

  void on_stock_find_reply(std::string_view bytes) {
    answer(stock::decode_find_reply(bytes, std::array{Id()}));
  }

  /// Answers the newest request, whatever that was.
  void answer(Result<Reply> reply) {
    if (sent_.empty()) return;
    const Sent sent = sent_.back();
    sent_.pop_back();
    if (!accepted(reply)) return dht_.on_failure(sent.to, sent.id, reply.error());
    dht_.on_reply(sent.to, sent.id, std::move(*reply));
  }

  void send(const PeerId& to, RequestId id, const Request& request) override {
    const auto again = native::decode_request(native_request(request));
    require(again && again->request, "our request can be read");
    sent_.push_back({to, id});
  }

  bool push(const PeerId& /*to*/, const Notification& notification) override {
    require(accepted(native::decode_reply(native_notice(notification), addresses_)),
            "our notice can be read");
    return true;
  }

  Instant now() const override { return Instant(1h + elapsed_); }
  UnixTime unix_now() const override { return kStart + to_seconds(elapsed_); }
  void wake_at(Instant /*when*/) override {}
  void offload(std::function<void()> /*work*/, std::function<void()> /*done*/) override {
    require(false, "a store in memory is written on the loop");
  }
  void cancel(const PeerId& /*to*/, RequestId /*id*/) override {}
  std::uint64_t bytes_moved(const PeerId& /*peer*/) const override { return 0; }
  bool has_heard(const PeerId& /*peer*/, Instant /*since*/) const override { return false; }
  void hang_up(const PeerId& /*peer*/, bool /*is_silent*/) override {}
  void dial_seed(std::size_t /*index*/, std::function<void(Result<PeerId>)> /*done*/) override {}

  Duration elapsed_{};
  WatchId watch_ = 0;
  std::deque<Sent> sent_;
  NoAddresses addresses_;
  Validators validators_;
  std::unique_ptr<Store> store_ = open_memory_store({.max_bytes = 1 << 14, .max_subkeys = 8});
  Dht dht_{{.peer_id = peer(0)}, *this, *store_};
};

void run_node(std::string_view input) {
  World world;
  for (const Step& step : steps_of(input)) world.run(step);
}

void read_small_stock_messages(std::string_view input) {
  if (const auto ping = stock::decode_ping(input); accepted(ping)) {
    require(stock::decode_ping(encode(*ping))->sender.node_id == ping->sender.node_id,
            "a ping comes back");
  }
  if (const auto reply = stock::decode_store_reply(input); accepted(reply)) {
    require(stock::decode_store_reply(encode(*reply))->accepted == reply->accepted,
            "a store's reply comes back");
  }
  accepted(stock::decode_ping_reply(input));
}

void read_dictionary(std::string_view input) {
  const auto records = decode_dictionary({}, input);
  if (!accepted(records)) return;
  const auto again = decode_dictionary({}, encode_dictionary(*records));
  require(again && digest_of(*again) == digest_of(*records), "a dictionary comes back");
}

void read_signed_record(std::string_view input) {
  const std::vector<Step> fields = steps_of(input);
  if (fields.size() < 2) return;
  const Record record{{}, std::string(fields[0].bytes), std::string(fields[1].bytes), kStart + 60};
  accepted(slot_of(record.subkey));
  if (accepted(Verifier().check(record)) && has_owner(record.subkey)) {
    require(without_signature(record) == Value("signed").to_msgpack(), "no signature is forged");
  }
  to_item(record);
}

}  // namespace

std::vector<Parser> parsers() {
  const SigningKey owner = SigningKey::generate();
  const Record owned = *Validators::sign(
      {&owner, 1},
      {{}, owner.owner_tag("a").to_msgpack(), Value("signed").to_msgpack(), kStart + 60});
  const Record plain{.value = "\x01", .expiration = kStart + 30};
  const std::vector<Record> items = {
      {{}, "\x01", "\x02", kStart + 40},
      {{}, Value(Tuple{"a", 1.5}).to_msgpack(), "\x03", kStart + 50}};
  const Sender sender{Id::of("sender"), 7};
  const std::vector<Contact> nearest = {{Id::of("other"), peer(2)}};
  const FindReply found{{{nearest, {items}}}};
  const std::string hello = step(kNativeRequest, native_request({sender, Ping{}})) +
                            step(kNativeReply, native_reply({sender, Pong{kStart}}));
  const auto put = [&](std::vector<Record> records) {
    return step(kNativeRequest, native_request({sender, Put{{}, 5, std::move(records)}}));
  };
  const Find page{Find::Want::records, 5, {{{}, "", {.start = "\x01", .limit = 2}}}};
  const std::string find =
      step(kNativeRequest, native_request({sender, Find{Find::Want::records, 5, {{}}}}));
  const auto subscribe = [&](std::size_t min_subkeys) {
    const Find request{.keys = {{}}, .subscription = Subscription{1, min_subkeys, 30s}};
    return step(kNativeRequest, native_request({sender, request}));
  };
  return {
      {run_node,
       {subscribe(0) + put({plain}) + subscribe(2) + put(items) + step(kWait),
        hello + step(kWatch) + step(kNativeReply, native_reply({sender, found})) +
            step(kNativeReply, native_notice({0, items})) + put({plain}) + step(kWait),
        put({plain}) + put(items) + find + step(kWait), put({owned}) + find,
        hello + step(kRead) + step(kNativeReply, native_reply({sender, found})) + step(kWait),
        hello + step(kRead, "pp") + step(kNativeReply, native_reply({sender, found})) + step(kWait),
        put(items) + step(kNativeRequest, native_request({sender, page})),
        hello + step(kRead) + step(kStockFindReply, stock::encode_find_reply(sender, found)),
        hello + step(kWrite) + step(kNativeReply, native_reply({sender, PutReply{{{nearest}}}})),
        step(kStockStore, stock::encode_store(sender, items, false)) +
            step(kStockFind, encode(stock::FindRequest{sender, {Id()}}))}},
      {read_small_stock_messages,
       {encode(stock::PingRequest{sender, true}), encode(stock::PingReply{sender, kStart, true}),
        encode(stock::StoreReply{sender, {true, false}})}},
      {read_dictionary, {encode_dictionary(items)}},
      {read_signed_record, {step(0, owned.subkey) + step(0, owned.value)}}};
}

}  // namespace hivekad::fuzz
