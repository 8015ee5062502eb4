// Which model a fetch takes: names, owners, versions, and following them.

#include <future>

#include "models/fixture.hpp"
#include "models/offers/signpost.hpp"

namespace hivekad::test {
namespace {

const SigningKey& key(std::size_t number) {
  static std::map<std::size_t, SigningKey> keys;
  if (!keys.contains(number)) keys.emplace(number, SigningKey::generate());
  return keys.at(number);
}

class Names : public Models {
 protected:
  ServedModel publish(unsigned weights_seed, std::size_t owner = 0,
                      std::optional<std::uint64_t> version = {}) {
    return serve(weights(weights_seed), {.version = version, .name = "m", .sign = key(owner)});
  }

  static std::string full_name(std::size_t owner) { return "m@" + key(owner).fingerprint(); }

  Result<FetchedModel> fetch(const ModelRef& model, const FetchOptions& options = {}) {
    return fetch_model(fetcher, model, output, options);
  }

  bool output_has(unsigned weights_seed) const {
    return read_file(output).value() == file_of(weights(weights_seed));
  }

  fs::path output = folder / "model.safetensors";
};

TEST_F(Names, CountUpEvenAfterTheirHoldersHaveLeft) {
  EXPECT_EQ(publish(1).info().version, 1U);
  EXPECT_EQ(publish(2).info().version, 2U);
  EXPECT_EQ(publish(2).info().version, 2U);
  EXPECT_EQ(publish(1, 0, 1).info().version, 1U);
  EXPECT_EQ(publish(3).info().version, 3U);
  EXPECT_EQ(publish(3, 1).info().version, 1U);
  EXPECT_TRUE(fails(try_to_serve(weights(4), {.version = 3, .name = "m", .sign = key(0)}), kRefused,
                    "version 3 of m was published with other content"));
}

TEST_F(Names, AreBareOnlyWhileOneOwnerHasThem) {
  const ServedModel real = publish(1);
  EXPECT_EQ(fetch_tensors(fetcher, "m")->model.owner, key(0).fingerprint());
  const ServedModel rival = publish(2, 1, 999);
  for (const std::size_t owner : {0, 1}) {
    EXPECT_TRUE(fails(fetch_tensors(fetcher, "m"), kRefused, full_name(owner)));
  }
  EXPECT_EQ(fetch_tensors(fetcher, full_name(0))->model, real.info());
  EXPECT_EQ(fetch_tensors(fetcher, " m@" + key(1).fingerprint().substr(7) + "\n")->model,
            rival.info());
}

TEST_F(Names, CannotBeForgedOrWithdrawnByOthers) {
  const ServedModel real = publish(1);
  const ServedModel other = serve(weights(2));
  const Id where = models::key_of_name("m");
  const Item item = seed.get(where)->items.at(0);
  EXPECT_FALSE(seed.remove(where, {.subkey = item.subkey}));
  EXPECT_FALSE(seed.store(where, "none", {.ttl = 1h, .subkey = item.subkey}));
  for (const Id& it : models::keys_of(real.info())) static_cast<void>(seed.store(it, "plain"));
  static_cast<void>(seed.store(real.info().schema_hash, "plain"));

  models::Offer forged = models::offers_in(seed.get(where), where).at(0);
  forged.release.model.version = 999;
  forged.release.model.digest = other.info().digest;
  seed.add_signing_key(key(1));
  ASSERT_TRUE(succeeds(seed.store(where, forged.to_value(), {.subkey = key(1).owner_tag()})));
  EXPECT_EQ(list_offers(fetcher, "m")->size(), 1U);
  EXPECT_EQ(list_offers(fetcher, real.info().schema_hash)->size(), 2U);
  EXPECT_EQ(fetch("m")->model, real.info());
}

TEST_F(Names, ComeFromAnyHolderOfTheContent) {
  const ModelInfo published = publish(1).info();
  const ServedModel mirror = serve(weights(1), {.version = 50});
  EXPECT_EQ(fetch(full_name(0))->model, published);
  EXPECT_TRUE(output_has(1));
}

TEST_F(Names, AreRememberedByAnOutput) {
  std::optional first = publish(1);
  const Bytes hash = first->info().schema_hash;
  ASSERT_TRUE(succeeds(fetch("m")));
  const ServedModel rival = publish(2, 1, 999);
  const ServedModel unsigned_one = serve(weights(3), {999});
  EXPECT_EQ(fetch("m")->model, first->info());
  EXPECT_EQ(fetch(hash)->model, first->info());
  first.reset();
  EXPECT_TRUE(fails(fetch("m"), kRefused, "came from the owner " + key(0).fingerprint()));
  EXPECT_TRUE(fails(fetch(hash), kRefused, full_name(1)));
  EXPECT_TRUE(output_has(1));

  // A digest changes the content, but not the owner.
  ASSERT_TRUE(succeeds(fetch(rival.info().digest)));
  EXPECT_TRUE(fails(fetch("m"), kRefused, "came from the owner"));
  ASSERT_TRUE(succeeds(fetch(full_name(1))));
  EXPECT_EQ(fetch("m")->model, rival.info());
  fs::remove(output);
  EXPECT_TRUE(fails(fetch(hash), kRefused, "could mean 2 models"));
}

TEST_F(Names, AreNotGainedBySigningAnothersContent) {
  const ServedModel first = serve(weights(1), {1});
  const Bytes hash = first.info().schema_hash;
  {
    const ServedModel stranger = publish(1, 1);
    ASSERT_TRUE(succeeds(fetch(hash)));
  }
  const ServedModel second = serve(weights(2), {2});
  EXPECT_EQ(fetch(hash)->model, second.info());
}

TEST_F(Names, AreNotLostByAFetchOfTheSameDigest) {
  const ServedModel first = publish(1);
  const ServedModel mirror = serve(weights(2));
  {
    const ServedModel second = publish(2);
    ASSERT_TRUE(succeeds(fetch("m")));
  }
  EXPECT_EQ(fetch(mirror.info().digest)->model.version, 2U);
}

TEST_F(Names, NeverGoBackUnlessAVersionIsNamed) {
  for (const bool is_signed : {true, false}) {
    fs::remove(output);
    const auto offer = [&](unsigned version) {
      return is_signed ? publish(version, 0, version) : serve(weights(version), {version});
    };
    const ServedModel first = offer(1);
    const ModelRef model = is_signed ? ModelRef("m") : ModelRef(first.info().schema_hash);
    {
      const ServedModel second = offer(2);
      ASSERT_TRUE(succeeds(fetch(model)));
    }
    EXPECT_EQ(fetch(model)->model.version, 2U);
    EXPECT_TRUE(output_has(2));
    write_file(output, "spoilt").value();
    EXPECT_TRUE(fails(fetch(model), kRefused, "name the version to go back to"));
    EXPECT_EQ(fetch(model, {.version = 1})->model, first.info());
    EXPECT_TRUE(output_has(1));
  }
}

TEST_F(Names, DoNotLetASchemaHashGoBack) {
  const auto fetch_offered = [&](unsigned weights_seed, const ServeOptions& options) {
    const ServedModel served = serve(weights(weights_seed), options);
    return fetch(served.info().schema_hash);
  };
  ASSERT_TRUE(succeeds(fetch_offered(1, {2})));
  EXPECT_EQ(fetch_offered(2, {.version = 1, .name = "m", .sign = key(1)})->model.version, 2U);
  EXPECT_TRUE(output_has(1));
  ASSERT_TRUE(succeeds(fetch_offered(3, {.version = 5, .name = "m", .sign = key(0)})));
  EXPECT_EQ(fetch_offered(4, {.name = "base", .sign = key(0)})->model.version, 5U);
  EXPECT_TRUE(fails(fetch_offered(5, {.version = 9, .name = "base", .sign = key(0)}), kRefused,
                    "Ask for it by name"));
  EXPECT_TRUE(output_has(3));
}

TEST_F(Names, OfNobodyLeaveNoChoiceToChance) {
  const ServedModel served[] = {serve(weights(1), {1}), serve(weights(2), {2}),
                                serve(weights(3), {2}), serve(weights(3), {2})};
  const Bytes hash = served[0].info().schema_hash;
  EXPECT_EQ(list_offers(fetcher, hash)->size(), 4U);
  for (const int choice : {1, 2}) {
    EXPECT_TRUE(fails(fetch(hash), kRefused, served[choice].info().digest.hex()));
  }
  EXPECT_EQ(fetch(hash, {.version = 1})->model, served[0].info());
  EXPECT_EQ(fetch(hash, {.digest = served[1].info().digest})->model, served[1].info());
  EXPECT_EQ(fetch(served[2].info().digest.hex())->model, served[2].info());
  EXPECT_TRUE(fails(fetch(hash, {.version = 3}), ErrorCode::not_found, "version 3"));
}

TEST_F(Names, AreFollowedAndThenServedByTheFollower) {
  for (const fs::path& place : {output, fs::path()}) {
    seed = Node::start().value();
    fetcher = client_of(seed);
    Node node = holder_node();
    std::string reason;
    auto follower =
        ModelFollower::start(node, "m", place, {.on_wait = [&](auto& why) { reason = why; }})
            .value();
    EXPECT_TRUE(fails(follower.next({20ms}), ErrorCode::timed_out));
    EXPECT_EQ(reason, "nobody offers m");

    NamedTensors model = weights(1, 8);
    for (const std::uint64_t version : {1, 2, 3}) {
      auto next = std::async(std::launch::async, [&] { return follower.next().value(); });
      ++model.at("a.mask").mutable_bytes()[0];
      const ServedModel served = serve(model, {.name = "m", .sign = key(0)});
      const FetchedModel fetched = next.get();
      EXPECT_EQ(fetched.model.version, version);
      EXPECT_EQ(fetched.reused >= 8 * kChunkBytes, version > 1);
      EXPECT_TRUE(place.empty() ? same(fetched.tensors, model)
                                : read_file(place).value() == file_of(model));
    }
    EXPECT_TRUE(fails(follower.next({20ms}), ErrorCode::timed_out));
    ASSERT_TRUE(eventually([&] { return bool(list_offers(fetcher, "m")); }));
    const auto passed_on = fetch_tensors(fetcher, full_name(0)).value();
    EXPECT_EQ(passed_on.model.version, 3U);
    EXPECT_TRUE(same(passed_on.tensors, model));
  }
}

TEST_F(Names, ComeBackWithAFollowerThatStartsAgain) {
  {
    const ServedModel served = publish(1);
    ASSERT_TRUE(succeeds(fetch("m")));
  }
  Node node = holder_node();
  auto follower = ModelFollower::start(node, "m", output).value();
  EXPECT_EQ(follower.next()->model.version, 1U);
  ASSERT_TRUE(eventually([&] { return bool(list_offers(fetcher, "m")); }));
  EXPECT_TRUE(same(fetch_tensors(fetcher, full_name(0))->tensors, weights(1)));
}

TEST_F(Names, AreOfferedByAFewOfTheirFollowersWhoHaveAllTheFiles) {
  std::optional served = publish(1);
  std::list<ModelFollower> followers;
  const auto follow = [&](const fs::path& place, std::size_t offers) {
    followers.push_back(
        ModelFollower::start(nodes.emplace_back(holder_node()), "m", place).value());
    followers.back().next().value();
    return eventually([&] { return list_offers(fetcher, "m")->size() == offers; });
  };
  // Those in memory lack the file's header, so they do not stand in for one that has it.
  for (std::size_t offers = 2; offers <= 8; ++offers) ASSERT_TRUE(follow({}, offers));
  ASSERT_TRUE(follow(folder / "followed", 9));
  served.reset();
  ASSERT_TRUE(succeeds(fetch("m")));
  EXPECT_TRUE(output_has(1));
}

TEST_F(Names, ThatLapseAreReported) {
  std::atomic<int> reports = 0;
  const ServedModel served =
      serve(weights(1), {.ttl = 600ms, .on_offer = [&](const auto&) { ++reports; }});
  EXPECT_TRUE(succeeds(served.offer_status()));
  std::atomic<bool> accepts = false;
  seed.add_validator([&](const Id&, const Item&) { return accepts.load(); });
  EXPECT_TRUE(eventually([&] { return reports == 1; }));
  EXPECT_TRUE(fails(served.offer_status(), kRefused, "the offer has lapsed"));
  accepts = true;
  EXPECT_TRUE(eventually([&] { return reports == 2; }));
  EXPECT_TRUE(succeeds(served.offer_status()));
}

TEST_F(Names, TellOlderPeersToUpgrade) {
  std::optional served = serve(weights(1), {7});
  const ModelInfo model = served->info();
  Map signpost = seed.get(model.schema_hash)->items.at(0).value.as<Map>();
  Endpoint endpoint(fetcher);
  const Callee holder{nodes.back().peer_id(), nodes.back().addresses()};
  auto stream = endpoint.open_stream(holder, "/hivekad/model/1.0.0/7/" + model.digest.hex());
  ASSERT_TRUE(succeeds(stream->send(nullptr)));
  EXPECT_TRUE(fails(stream->receive_bytes(), ErrorCode::handler_failed, "upgrade this peer"));

  served.reset();
  signpost.pop_back();
  ASSERT_TRUE(succeeds(seed.store(model.schema_hash, signpost, {.subkey = "model/old"})));
  EXPECT_TRUE(fails(fetch(model.schema_hash), ErrorCode::not_found, "an older release"));
}

}  // namespace
}  // namespace hivekad::test
