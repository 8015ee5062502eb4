// Manifests come from strangers.

#include "core/varint.hpp"
#include "models/content/cuts.hpp"
#include "models/fixture.hpp"

namespace hivekad::test {
namespace {

using models::Manifest;

Manifest with_files(const std::vector<std::string>& paths) {
  Manifest manifest{kChunkBytes};
  for (const std::string& path : paths) {
    manifest.add_file(path);
    manifest.add_chunk(8, {});
  }
  return manifest;
}

testing::AssertionResult is_refused(const Manifest& manifest, std::string_view text) {
  return fails(Manifest::parse(manifest.serialize()), kInvalid, text);
}

TEST(Manifest, SurvivesARoundTripAndNoCut) {
  const std::string sound = models::Source::share(weights(1), {})->manifest_bytes;
  EXPECT_EQ(Manifest::parse(sound)->serialize(), sound);
  for (std::size_t size = 0; size < sound.size(); ++size) {
    EXPECT_FALSE(Manifest::parse(sound.substr(0, size))) << size;
  }
}

TEST(Manifest, HasNoPathThatLeavesTheOutput) {
  using namespace std::string_literals;
  for (const std::string& path :
       {"../a"s, "/etc/passwd"s, "a/../../b"s, "a//b"s, "a/"s, "."s, "a/./b"s, "a\0b"s}) {
    EXPECT_TRUE(is_refused(with_files({path}), "does not stay inside")) << path;
    Manifest manifest = with_files({"file"});
    manifest.empty_folders = {path};
    EXPECT_TRUE(is_refused(manifest, "does not stay inside")) << path;
  }
  EXPECT_TRUE(is_refused(with_files({"", "a"}), "does not stay inside"));
  EXPECT_TRUE(is_refused(with_files({"a", "a"}), "out of order"));
  EXPECT_TRUE(is_refused(with_files({"a", "a/b"}), "both a file and a folder"));
  EXPECT_TRUE(is_refused(with_files({std::string(256, 'a')}), "too long"));
}

TEST(Manifest, BoundsWhatItMakesAFetcherAllocate) {
  const auto of = [](const std::vector<std::uint64_t>& numbers) {
    std::string bytes;
    for (const std::uint64_t number : numbers) append_varint(bytes, number);
    return Manifest::parse(bytes);
  };
  EXPECT_TRUE(fails(of({1 << 30}), kInvalid, "length of chunks"));
  EXPECT_TRUE(fails(of({kChunkBytes, 1 << 20}), kInvalid, "over 65536 files"));
  EXPECT_TRUE(fails(of({kChunkBytes, 1, 0, 1ULL << 40}), kInvalid, "chunk 0 is unreadable"));
  EXPECT_TRUE(fails(of({kChunkBytes, 1, 0, 0, 0, 1 << 30}), kInvalid, "tensors"));
}

TEST(Manifest, KeepsItsTensorsInsideItsFiles) {
  const auto with_tensors = [](const std::vector<std::pair<std::uint64_t, std::int64_t>>& places) {
    Manifest manifest = with_files({"a", "b"});
    for (const auto& [begin, length] : places) {
      const std::string name = std::to_string(manifest.tensors.size());
      manifest.tensors.push_back(
          {{begin}, {.shape = {length}, .dtype = DType::int8, .name = name}});
    }
    return manifest;
  };
  EXPECT_TRUE(succeeds(Manifest::parse(with_tensors({{0, 8}, {8, 3}, {11, 5}}).serialize())));
  EXPECT_TRUE(is_refused(with_tensors({{4, 8}}), "not inside a file"));
  EXPECT_TRUE(is_refused(with_tensors({{8, 1LL << 50}}), "not inside a file"));
  EXPECT_TRUE(is_refused(with_tensors({{0, 8}, {4, 4}}), "overlap"));
  EXPECT_TRUE(is_refused(with_tensors({{0, 4}}), "only partly"));
  EXPECT_TRUE(is_refused(with_tensors({{0, -1}}), "length of -1"));
}

TEST(Manifest, HasRoomForLaterSections) {
  const std::string sound = with_files({"a"}).serialize();
  EXPECT_TRUE(succeeds(Manifest::parse(sound + "\2\3may")));
  EXPECT_TRUE(fails(Manifest::parse(sound + "\3\4must"), kInvalid, "needs a later release"));
}

TEST(Cuts, FollowTheTensorsAndKeepTheHeaderApart) {
  using Lengths = std::vector<std::size_t>;
  EXPECT_EQ(models::cut({10, 20, 0, 30, 250, 40, 40, 40}, 100),
            (Lengths{10, 50, 100, 100, 50, 80, 40}));
}

TEST_F(Models, WhoseFilesBelieTheirManifestAreRefused) {
  auto source = models::Source::share(weights(1), {}).value();
  Manifest false_one = *source.manifest;
  false_one.tensors.at(2).description.shape = {kChunkBytes / 4, 2};
  source.manifest_bytes = false_one.serialize();
  source.manifest = std::make_shared<Manifest>(false_one);
  const FaultyHolder liar(holder_node(), source, [](int, std::string&) { return true; });
  EXPECT_TRUE(fails(fetch_model(fetcher, liar.info().schema_hash, folder / "m"), kRefused,
                    "lists other tensors"));
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

}  // namespace
}  // namespace hivekad::test
