// A model's way from its holders to a fetcher, and what can go wrong on it.

#include "models/transfer.hpp"

#include <atomic>
#include <future>

#include "models/fixture.hpp"
#include "models/output/memory_output.hpp"

namespace hivekad::test {
namespace {

TEST_F(Models, GoFromMemoryToAFileAndBack) {
  const NamedTensors model = weights(1);
  std::optional first = serve(model, {7});
  const ModelInfo info = first->info();
  EXPECT_EQ(info.bytes, 2 * kChunkBytes + 11);
  std::pair<std::uint64_t, std::uint64_t> last;
  const auto note = [&](std::uint64_t done, std::uint64_t total) { last = {done, total}; };
  const auto fetched = fetch_model(fetcher, info.schema_hash, folder / "m", {.progress = note});
  ASSERT_TRUE(succeeds(fetched));
  EXPECT_EQ(fetched->model, info);
  EXPECT_EQ(last, std::pair(info.file_bytes, info.file_bytes));
  EXPECT_EQ(schema_hash(read_schema(folder / "m").value()), info.schema_hash);

  first.reset();
  EXPECT_TRUE(fails(list_offers(fetcher, info.schema_hash), ErrorCode::not_found));
  const ServedModel second = serve(folder / "m", {7});
  EXPECT_EQ(second.info(), info);
  EXPECT_TRUE(same(fetch_tensors(fetcher, info.schema_hash)->tensors, model));
}

TEST_F(Models, MayHaveNoElements) {
  const NamedTensors model{{"nothing", *Tensor::zeros({0}, DType::int8)}};
  const ServedModel served = serve(model);
  EXPECT_TRUE(same(fetch_tensors(fetcher, served.info().schema_hash)->tensors, model));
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
    if (!newer) newer = serve(weights(2), {9});
  };
  EXPECT_TRUE(fails(fetch_model(fetcher, bad.info().schema_hash, folder / "m",
                                {.timeout = 1500ms, .progress = offer_newer}),
                    ErrorCode::unreachable, "no holder is left"));
  EXPECT_EQ(read_file(folder / "m").value(), "the old one");
}

TEST_F(Models, CanBeCancelled) {
  const FaultyHolder slow = faulty(weights(1), [](int count, std::string&) { return count == 0; });
  std::stop_source stop;
  const auto cancel = [&](std::uint64_t, std::uint64_t) { stop.request_stop(); };
  const FetchOptions options{.stall_timeout = 1h, .stop = stop.get_token(), .progress = cancel};
  EXPECT_TRUE(fails(fetch_model(fetcher, slow.info().schema_hash, folder / "m", options),
                    ErrorCode::cancelled));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST_F(Models, WithAWrongSchemaNameTheFirstTensorThatDiffers) {
  const auto honest = [](int, std::string&) { return true; };
  const FaultyHolder holder = faulty(weights(1), honest);
  std::vector<TensorDescription> expected;
  for (const auto& [name, tensor] : weights(1, 3)) expected.push_back(tensor.description());
  const Bytes other = schema_hash(expected);
  const FaultyHolder liar = faulty(weights(1), honest, [&](auto& it) { it.schema_hash = other; });
  const auto refuses = [&](const Bytes& hash, std::string_view text) {
    return fails(fetch_tensors(fetcher, hash, {.expected = expected}), ErrorCode::refused, text);
  };
  const char* text =
      "tensor 2: expected float32 [3, 4096], and the model has 'c.weight' float32 [2, 4096]";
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
  EXPECT_TRUE(fails(fetch_tensors(fetcher, "0123456789abcdef012"), kInvalid, "40 hex digits"));
  EXPECT_TRUE(fails(fetch_tensors(fetcher, "my model"), kInvalid, "no model's name"));
  EXPECT_TRUE(fails(fetch_tensors(fetcher, "model@SHA256:abc"), kInvalid, "fingerprint"));
  EXPECT_TRUE(fails(try_to_serve(weights(1), {.name = "a"}), kInvalid, "needs a key"));

  std::promise<Result<FetchedModel>> on_loop;
  fetcher.async_get("any", {}, [&](const GetResult&) {
    on_loop.set_value(fetch_tensors(fetcher, schema_hash({})));
  });
  EXPECT_TRUE(fails(on_loop.get_future().get(), ErrorCode::would_deadlock));
}

TEST_F(Models, ResumeAfterTheirHoldersRanOut) {
  const NamedTensors model = weights(1, 20);
  std::stop_source stop;
  const auto cancel = [&](std::uint64_t done, std::uint64_t) {
    if (done >= 6 * kChunkBytes) stop.request_stop();
  };
  {
    const FaultyHolder slow = faulty(model, [](int count, std::string&) { return count <= 10; });
    const FetchOptions options{.stop = stop.get_token(), .progress = cancel};
    ASSERT_FALSE(fetch_model(fetcher, slow.info().digest, folder / "m", options));
  }
  const ServedModel good = serve(model);
  const auto fetched = fetch_model(fetcher, good.info().digest, folder / "m").value();
  EXPECT_GE(fetched.reused, 6U * kChunkBytes);
  EXPECT_EQ(fetched.reused + fetched.holders.begin()->second, good.info().file_bytes);
  EXPECT_EQ(read_file(folder / "m").value(), file_of(model));
}

TEST_F(Models, PassFromAFetcherThatHasOnlyAPart) {
  const NamedTensors model = weights(1, 40);
  const FaultyHolder origin = faulty(model, [](int count, std::string&) { return count <= 10; });
  const Bytes digest = origin.info().digest;
  Node node = holder_node();
  FetchOptions options;
  models::Transfer first(node, digest, options);
  const std::uint32_t door = first.open_door().value();
  first.begin({{origin.peer(), 0, list_offers(node, digest)->at(0).addresses}});
  const auto manifest = std::make_shared<const models::Manifest>(
      models::Manifest::parse(first.wait_for_manifest(options).value()).value());
  models::MemoryOutput place(options);
  const auto filling = place.prepare(manifest).value();
  first.hold(manifest, filling.content(), filling.owned());

  // The second is told only of the first, and stops once that has passed on what it could get.
  std::stop_source stop;
  options.stop = stop.get_token();
  models::Transfer second(fetcher, digest, {.max_holders = 1, .stall_timeout = 1h});
  second.begin({{node.peer_id(), door, node.addresses()}});
  ASSERT_TRUE(succeeds(second.wait_for_manifest(options)));
  models::MemoryOutput other_place(options);
  const auto other = other_place.prepare(manifest).value();
  second.hold(manifest, other.content(), other.owned());
  EXPECT_FALSE(second.wait_for_chunks(options, [&](std::uint64_t done) {
    if (done >= 8 * kChunkBytes) stop.request_stop();
  }));
  EXPECT_GE(second.shares()[node.peer_id()], 8U * kChunkBytes);
}

TEST_F(Models, OverALimitAreRefusedBeforeRoomIsTaken) {
  const ServedModel served = serve(weights(1));
  EXPECT_TRUE(fails(fetch_model(fetcher, served.info().digest, folder / "m", {.max_bytes = 1000}),
                    kRefused, "the limit is 1000"));
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

}  // namespace
}  // namespace hivekad::test
