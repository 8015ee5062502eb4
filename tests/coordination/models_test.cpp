#include <atomic>
#include <future>
#include <list>
#include <random>

#include <hivekad/files.hpp>

#include "coordination/faulty_holder.hpp"
#include "core/varint.hpp"
#include "node/swarm.hpp"
#include "support/temp_dir.hpp"

namespace hivekad::test {
namespace {

using models::kChunkBytes;
using models::Manifest;
constexpr auto kInvalid = ErrorCode::invalid_argument;

/// A little over that many chunks, with tensors that are odd, empty, and across their borders.
NamedTensors weights(unsigned seed, std::int64_t chunks = 2) {
  NamedTensors model{{"a.mask", *Tensor::zeros({3}, DType::uint8)},
                     {"b.empty", *Tensor::zeros({0, 4}, DType::float32)},
                     {"c.weight", *Tensor::zeros({chunks, 1 << 18}, DType::float32)},
                     {"d.\"step\"\n", *Tensor::zeros({}, DType::int64)}};
  std::minstd_rand random(seed);
  for (auto& [name, tensor] : model) {
    const std::span<char> bytes = tensor.mutable_bytes();
    for (std::size_t i = 0; i < bytes.size(); i += 251) bytes[i] = static_cast<char>(random());
  }
  return model;
}

bool same(const NamedTensors& a, const NamedTensors& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) {
    return x.first == y.first && x.second.description() == y.second.description() &&
           x.second.bytes() == y.second.bytes();
  });
}

class Models : public testing::Test {
 protected:
  Node holder_node() { return join(seed, {.client_only = true}); }

  ServedModel serve(const auto& model, std::uint64_t version = 0) {
    return ServedModel::start(nodes.emplace_back(holder_node()), model, {version}).value();
  }

  FaultyHolder faulty(const NamedTensors& model, const FaultyHolder::Tamper& tamper) {
    return {holder_node(), models::Source::share(model, {}).value(), tamper};
  }

  Node seed = Node::start().value();
  Node fetcher = client_of(seed);
  std::list<Node> nodes;
  TempDir folder;
};

TEST_F(Models, GoFromMemoryToAFileAndBack) {
  const NamedTensors model = weights(1);
  std::optional first = serve(model, 7);
  const ModelInfo info = first->info();
  EXPECT_EQ(info.bytes, 2 * kChunkBytes + 11);
  std::pair<std::uint64_t, std::uint64_t> last;
  const auto note = [&](std::uint64_t done, std::uint64_t total) { last = {done, total}; };
  const auto fetched = fetch_model(fetcher, info.schema_hash, folder / "m", {.progress = note});
  ASSERT_TRUE(succeeds(fetched));
  EXPECT_EQ(fetched->model, info);
  EXPECT_EQ(last, std::pair(info.bytes, info.bytes));
  EXPECT_EQ(schema_hash(read_schema(folder / "m").value()), info.schema_hash);

  first.reset();
  EXPECT_TRUE(fails(list_offers(fetcher, info.schema_hash), ErrorCode::not_found));
  const ServedModel second = serve(folder / "m", 7);
  EXPECT_EQ(second.info(), info);
  EXPECT_TRUE(same(fetch_tensors(fetcher, info.schema_hash)->tensors, model));
}

TEST_F(Models, MayHaveNoElements) {
  const NamedTensors model{{"nothing", *Tensor::zeros({0}, DType::int8)}};
  const ServedModel served = serve(model);
  EXPECT_TRUE(same(fetch_tensors(fetcher, served.info().schema_hash)->tensors, model));
}

TEST_F(Models, AreChosenByVersionAndThenByHolders) {
  const ServedModel served[] = {serve(weights(1), 1), serve(weights(1), 1), serve(weights(1), 1),
                                serve(weights(2), 2), serve(weights(3), 2), serve(weights(3), 2)};
  const Bytes hash = served[0].info().schema_hash;
  const auto gives = [&](unsigned number, const FetchOptions& options) {
    return same(fetch_tensors(fetcher, hash, options)->tensors, weights(number));
  };
  EXPECT_EQ(list_offers(fetcher, hash)->size(), 6U);
  EXPECT_TRUE(gives(3, {}));
  EXPECT_TRUE(gives(1, {.version = 1}));
  EXPECT_TRUE(gives(2, {.digest = served[3].info().digest}));
  EXPECT_TRUE(fails(fetch_tensors(fetcher, hash, {.version = 3}), ErrorCode::not_found, "on 3"));
}

TEST_F(Models, ComeFromSeveralHoldersAtOnce) {
  const NamedTensors model = weights(1, 20);
  // Neither sends a chunk until both have been asked for one.
  std::atomic<int> asked = 0;
  const auto wait = [&](int count, std::string&) {
    if (count == 1) ++asked;
    return count == 0 || eventually([&] { return asked >= 2; });
  };
  const FaultyHolder first = faulty(model, wait);
  const FaultyHolder second = faulty(model, wait);
  const auto fetched = fetch_tensors(fetcher, first.info().schema_hash).value();
  EXPECT_TRUE(same(fetched.tensors, model));
  EXPECT_EQ(asked, 2);
}

TEST_F(Models, OutliveAHolderThatGoesWrong) {
  const NamedTensors model = weights(1, 4);
  const auto spoil = [](int which, void (*change)(std::string&)) -> FaultyHolder::Tamper {
    return [=](int count, std::string& reply) {
      if (count == which) change(reply);
      return true;
    };
  };
  const std::vector<std::pair<FaultyHolder::Tamper, const char*>> faults = {
      {spoil(2, [](std::string& it) { ++it.front(); }), "wrong bytes"},
      {spoil(2, [](std::string& it) { it.pop_back(); }), "wrong bytes"},
      {spoil(0, [](std::string& it) { it += '!'; }), "does not have the digest"}};
  for (const auto& [tamper, text] : faults) {
    seed = Node::start().value();
    fetcher = client_of(seed);
    const FaultyHolder bad = faulty(model, tamper);
    std::optional<ServedModel> good;
    const auto replace = [&](const PeerId& holder, const Error& reason) {
      EXPECT_EQ(holder, bad.peer());
      EXPECT_TRUE(fails(Result<>(reason), ErrorCode::malformed, text));
      good = serve(model);
    };
    EXPECT_TRUE(
        same(fetch_tensors(fetcher, bad.info().schema_hash, {.on_drop = replace})->tensors, model));
    EXPECT_TRUE(good);
  }
}

TEST_F(Models, DoNotWaitForAHolderThatStalls) {
  const NamedTensors model = weights(1, 4);
  const FaultyHolder silent = faulty(model, [](int count, std::string&) { return count == 0; });
  const ServedModel good = serve(model);
  const auto fetched = fetch_tensors(fetcher, good.info().schema_hash, {.stall_timeout = 1h});
  EXPECT_TRUE(same(fetched->tensors, model));
  EXPECT_FALSE(fetched->holders.contains(silent.peer()));
}

TEST_F(Models, DropAHolderThatStalls) {
  const FaultyHolder silent = faulty(weights(1), [](int, std::string&) { return false; });
  std::stop_source stop;
  const auto cancel = [&](const PeerId&, const Error& reason) {
    EXPECT_EQ(reason.code, ErrorCode::timed_out);
    stop.request_stop();
  };
  const FetchOptions options{.stall_timeout = 50ms, .stop = stop.get_token(), .on_drop = cancel};
  EXPECT_TRUE(
      fails(fetch_tensors(fetcher, silent.info().schema_hash, options), ErrorCode::cancelled));
}

TEST_F(Models, AreNeverBlendedWhenTheirHoldersRunOut) {
  const FaultyHolder bad = faulty(weights(1), [](int count, std::string& reply) {
    if (count == 2) reply.clear();
    return true;
  });
  write_file(folder / "m", "the old one").value();
  std::optional<ServedModel> newer;
  const auto offer_newer = [&](std::uint64_t, std::uint64_t) {
    if (!newer) newer = serve(weights(2), 9);
  };
  EXPECT_TRUE(fails(fetch_model(fetcher, bad.info().schema_hash, folder / "m",
                                {.timeout = 1500ms, .progress = offer_newer}),
                    ErrorCode::unreachable, "no holder is left"));
  EXPECT_EQ(read_file(folder / "m").value(), "the old one");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST_F(Models, CanBeCancelled) {
  const FaultyHolder slow = faulty(weights(1), [](int count, std::string&) { return count < 2; });
  std::stop_source stop;
  const auto cancel = [&](std::uint64_t done, std::uint64_t) {
    if (done > 0) stop.request_stop();
  };
  const FetchOptions options{.stall_timeout = 1h, .stop = stop.get_token(), .progress = cancel};
  EXPECT_TRUE(fails(fetch_model(fetcher, slow.info().schema_hash, folder / "m", options),
                    ErrorCode::cancelled));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST_F(Models, WithAWrongSchemaNameTheFirstTensorThatDiffers) {
  FaultyHolder holder = faulty(weights(1), [](int, std::string&) { return true; });
  std::vector<TensorDescription> expected;
  for (const auto& [name, tensor] : weights(1, 3)) expected.push_back(tensor.description());
  const Bytes other = schema_hash(expected);
  const Lease lie = holder.offer_as(other);
  const auto refuses = [&](const Bytes& hash, std::string_view text) {
    return fails(fetch_tensors(fetcher, hash, {.expected = expected}), ErrorCode::refused, text);
  };
  const char* text =
      "tensor 2: expected float32 [3, 262144], and the model has 'c.weight' float32 [2, 262144]";
  EXPECT_TRUE(refuses(other, text));
  EXPECT_TRUE(refuses(holder.info().schema_hash, text));
  expected.resize(1);
  EXPECT_TRUE(refuses(other, "tensor 1: expected nothing, and the model has 'b.empty'"));
  expected[0].name = "mask";
  EXPECT_TRUE(refuses(other, "tensor 0: expected 'mask' uint8 [3]"));
  expected.clear();
  EXPECT_TRUE(refuses(other, "its tensors have the hash " + holder.info().schema_hash.hex()));
}

TEST_F(Models, ThatChangeInMemoryAreWithdrawn) {
  NamedTensors model = weights(1);
  const ServedModel served = serve(model);
  model.at("c.weight").mutable_bytes().back() = 1;
  std::stop_source stop;
  const auto cancel = [&](const PeerId&, const Error&) { stop.request_stop(); };
  const Bytes hash = served.info().schema_hash;
  EXPECT_FALSE(fetch_tensors(fetcher, hash, {.stop = stop.get_token(), .on_drop = cancel}));
  EXPECT_TRUE(fails(served.status(), ErrorCode::local_failure, "changed while it was served"));
  EXPECT_TRUE(eventually([&] { return !list_offers(fetcher, hash); }));
}

TEST_F(Models, ShareTheirKeyWithOtherRecordsAndBadOffers) {
  const ServedModel served = serve(weights(1));
  const Bytes hash = served.info().schema_hash;
  const ModelOffer real = list_offers(fetcher, hash)->at(0);
  const auto store = [&](const Value& subkey, const Value& value) {
    ASSERT_TRUE(succeeds(seed.store(hash, value, {.subkey = subkey})));
  };
  store("worker-3", Tuple{"step", 120});
  store("twice", models::value_of(real));
  ModelOffer odd = real;
  for (std::size_t field = 0; field < 5; ++field) {
    ++odd.model.version;
    Map spoilt = models::value_of(odd).as<Map>();
    spoilt.at(field).second = -1;
    store(models::subkey_of(odd), spoilt);
  }
  EXPECT_EQ(list_offers(fetcher, hash)->size(), 1U);

  odd.addresses = {"/ip4/\x1b[2J", "/" + std::string(600, 'x')};
  odd.addresses.resize(100, real.addresses[0]);
  store(models::subkey_of(odd), models::value_of(odd));
  EXPECT_EQ(list_offers(fetcher, hash)->at(0).addresses, std::vector(16, real.addresses[0]));
}

TEST_F(Models, RefuseBadArguments) {
  const auto serves = [&](const std::string& name, DType dtype) {
    return ServedModel::start(seed, NamedTensors{{name, *Tensor::zeros({1}, dtype)}});
  };
  EXPECT_TRUE(fails(serves("a", DType::complex128), kInvalid, "safetensors has no complex128"));
  EXPECT_TRUE(fails(serves("\xff", DType::int8), kInvalid, "UTF-8"));
  EXPECT_TRUE(fails(serves("__metadata__", DType::int8), kInvalid, "not __metadata__"));
  EXPECT_TRUE(fails(ServedModel::start(seed, NamedTensors()), kInvalid, "no tensors"));
  EXPECT_TRUE(fails(ServedModel::start(fetcher, weights(1, 0)), kInvalid, "must listen"));
  EXPECT_TRUE(fails(fetch_tensors(fetcher, Bytes("short")), kInvalid, "20 bytes"));

  std::promise<Result<FetchedModel>> on_loop;
  fetcher.async_get("any", {}, [&](const GetResult&) {
    on_loop.set_value(fetch_tensors(fetcher, schema_hash({})));
  });
  EXPECT_TRUE(fails(on_loop.get_future().get(), ErrorCode::would_deadlock));
}

TEST(Manifest, IsCheckedAsAStrangers) {
  const std::string sound = models::Source::share(weights(1), {})->manifest_bytes();
  EXPECT_EQ(Manifest::parse(sound)->serialize(), sound);
  for (std::size_t size = 0; size < sound.size(); ++size) {
    EXPECT_FALSE(Manifest::parse(sound.substr(0, size))) << size;
  }
  const auto tensor = [](const std::vector<std::uint64_t>& flags_axes_and_lengths) {
    std::string bytes = "\1a\4int8\3cpu";
    for (const std::uint64_t number : flags_axes_and_lengths) append_varint(bytes, number);
    return bytes;
  };
  const std::vector<std::pair<std::string, const char*>> cases = {
      {sound + "!", "bytes of hashes"},
      {"\xff\xff\xff\x7f", "number of tensors"},
      {"\1" + tensor({0, 1ULL << 40}), "unreadable"},
      {"\1" + tensor({0, 1, ~0ULL}), "length of -1"},
      {"\1" + tensor({0, 2, 1ULL << 40, 1ULL << 40}), "too large"},
      {"\1" + tensor({0, 1, 1ULL << 50}), "over 2 TiB"},
      {"\2" + tensor({0, 1, 0}) + tensor({0, 1, 0}), "out of order"}};
  for (const auto& [bytes, text] : cases)
    EXPECT_TRUE(fails(Manifest::parse(bytes), kInvalid, text));
}

}  // namespace
}  // namespace hivekad::test
