// What travels of a folder, and what becomes of the files at an output.

#include <fstream>
#include <future>

#include <fcntl.h>
#include <sys/file.h>

#include "models/fixture.hpp"

namespace hivekad::test {
namespace {

/// The contents by path. That of an empty folder ends in a slash.
using Tree = std::map<std::string, std::string>;

void plant(const fs::path& top, const Tree& tree) {
  for (const auto& [path, content] : tree) {
    fs::create_directories((top / path).parent_path());
    if (!path.ends_with('/')) std::ofstream(top / path, std::ios::binary) << content;
  }
}

Tree tree_at(const fs::path& top) {
  Tree tree;
  for (const auto& entry : fs::recursive_directory_iterator(top)) {
    const std::string path = entry.path().lexically_relative(top);
    if (!entry.is_directory()) tree[path] = read_file(entry).value();
    if (entry.is_directory() && fs::is_empty(entry)) tree[path + '/'];
  }
  return tree;
}

Tree operator+(const Tree& base, Tree changes) {
  changes.insert(base.begin(), base.end());
  return changes;
}

class Folders : public Models {
 protected:
  /// Serves the tree as the next version, in place of the last.
  const ModelInfo& offer(const Tree& tree) {
    const fs::path source = folder / std::to_string(++version);
    plant(source, tree);
    served = serve(source, {version});
    return served->info();
  }

  Result<FetchedModel> fetch(const FetchOptions& options = {}) {
    return fetch_model(fetcher, served.value().info().digest, output, options);
  }

  Result<FetchedModel> bring(const Tree& tree) {
    offer(tree);
    return fetch();
  }

  const Tree model = {{"config.json", "{}"},
                      {"model.safetensors", file_of(weights(1, 8))},
                      {"tokenizer/wörter.txt", "a b"},
                      {"empty", ""},
                      {"logs/none/", ""}};
  fs::path output = folder / "out";
  fs::path sidecar = folder / ".out.hivekad";
  std::uint64_t version = 0;
  std::optional<ServedModel> served;
};

TEST_F(Folders, ArriveByteForByte) {
  const ModelInfo info = offer(model);
  EXPECT_EQ(info.schema_hash, schema_hash(read_schema(folder / "1").value()));
  EXPECT_EQ(fetch_model(fetcher, info.schema_hash, output / "")->model, info);
  EXPECT_EQ(tree_at(output), model);
  EXPECT_EQ(fetch()->reused, info.file_bytes);
  EXPECT_TRUE(same(fetch_tensors(fetcher, info.digest)->tensors, weights(1, 8)));
  ASSERT_TRUE(succeeds(fetch_model(fetcher, info.digest, folder / "w.safetensors")));
  EXPECT_EQ(read_file(folder / "w.safetensors").value(), model.at("model.safetensors"));
}

TEST_F(Folders, NeedNoWeights) {
  const Tree notes = {{"a/b.txt", "text"}};
  EXPECT_TRUE(offer(notes).schema_hash.empty());
  ASSERT_TRUE(succeeds(fetch()));
  EXPECT_EQ(tree_at(output), notes);
  EXPECT_TRUE(fails(fetch_tensors(fetcher, served->info().digest), kRefused, "no safetensors"));
}

TEST_F(Folders, KeepSecretsBack) {
  const fs::path source = folder / "source";
  plant(source, model + Tree{{".git/config", "token"},
                             {".env", "token"},
                             {"tls.key", "secret"},
                             {"id_rsa", "-----BEGIN OPENSSH PRIVATE KEY-----"},
                             {"swarm", "/key/swarm/psk/1.0.0/\n/base16/\n" + std::string(64, 'a')},
                             {"old.bin", "pickle"}});
  plant(folder.path(), {{"private/notes", "secret"}});
  fs::create_symlink("../private/notes", source / "to_file");
  fs::create_symlink("../private", source / "to_folder");
  fs::create_symlink(".git/config", source / "to_hidden");
  fs::create_symlink(".", source / "to_itself");
  fs::create_symlink("nowhere", source / "to_nothing");
  fs::create_symlink("config.json", source / "alias.json");
  ASSERT_EQ(::mkfifo((source / "pipe").c_str(), 0600), 0);

  served = serve(source, {.exclude = {"*.bin"}});
  EXPECT_EQ(served->left_out().size(), 12U);
  ASSERT_TRUE(succeeds(fetch()));
  const Tree usual = model + Tree{{"alias.json", "{}"}};
  EXPECT_EQ(tree_at(output), usual);
  served = serve(source, {.include = {"*_*", "*.key", ".en?"}, .exclude = {"*.bin", "./*.txt"}});
  ASSERT_TRUE(succeeds(fetch()));
  EXPECT_EQ(tree_at(output), (usual + Tree{{".env", "token"}}));
  served = serve(source, {.include = {".env", "to_file"}, .exclude = {"*.bin"}});
  ASSERT_TRUE(succeeds(fetch()));
  EXPECT_EQ(tree_at(output), (usual + Tree{{".env", "token"}, {"to_file", "secret"}}));
}

TEST_F(Folders, MayBeASnapshotInTheHuggingFaceCache) {
  const fs::path repository = folder / "models--a--b";
  const Tree files = {{"config.json", "{}"}, {"model.safetensors", file_of(weights(1))}};
  const fs::path snapshot = repository / "snapshots/0123";
  fs::create_directories(snapshot);
  for (const auto& [name, content] : files) {
    const std::string blob = "blobs/" + std::to_string(content.size());
    plant(repository, {{blob, content}});
    fs::create_symlink("../../" + blob, snapshot / name);
  }
  served = serve(snapshot);
  EXPECT_TRUE(served->left_out().empty());
  ASSERT_TRUE(succeeds(fetch()));
  EXPECT_EQ(tree_at(output), files);
}

TEST_F(Folders, ThatOnlyLookLikeASnapshotLeakNothing) {
  plant(folder.path(), {{"blobs/secret", "secret"}, {"snapshots/run/config.json", "{}"}});
  fs::create_symlink("../../blobs", folder / "snapshots/run/all");
  fs::create_symlink("../../blobs/secret", folder / "snapshots/run/one");
  EXPECT_EQ(serve(folder / "snapshots/run").left_out().size(), 2U);
}

TEST_F(Folders, AreRefusedOnlyForWeightsThatWouldArriveBroken) {
  const std::string shard = "model-00001-of-00002.safetensors";
  const std::string index = "model.safetensors.index.json";
  EXPECT_TRUE(offer({{shard, file_of(weights(1))}, {"model_index.json", "1"}}).schema_hash.empty());
  const fs::path source = folder / "source";
  plant(source, {{shard, "a pointer"}, {"config.json", "{}"}});
  EXPECT_TRUE(fails(try_to_serve(source), kInvalid, shard));
  EXPECT_TRUE(succeeds(try_to_serve(source, {.exclude = {shard}})));
  plant(source, {{shard, file_of(weights(1))},
                 {index, R"({"weight_map": {"w": "model-00002-of-00002.safetensors"}})"}});
  EXPECT_TRUE(fails(try_to_serve(source), kInvalid, "00002-of"));
  EXPECT_TRUE(succeeds(try_to_serve(source, {.exclude = {index}})));
}

TEST_F(Folders, TrustNoFileThatWasChangedDuringTheFetch) {
  ASSERT_TRUE(succeeds(bring(model)));
  const Tree next = model + Tree{{"model.safetensors", file_of(weights(2))}};
  offer(next);
  Descriptor reader(::open(sidecar.c_str(), O_RDONLY));
  ASSERT_EQ(::flock(reader.get(), LOCK_SH), 0);
  const auto on_wait = [&](const std::string& /*reason*/) {
    plant(output, {{"config.json", "mine"}});
    fs::rename(output / "config.json", output / "mine.json");
    reader = Descriptor();
  };
  EXPECT_TRUE(fails(fetch({.on_wait = on_wait}), kRefused, "config.json' was changed"));
  ASSERT_TRUE(succeeds(fetch()));
  EXPECT_EQ(tree_at(output), (next + Tree{{"mine.json", "mine"}}));
}

TEST_F(Folders, AreMendedByTheirFollower) {
  Node node = holder_node();
  const Bytes hash = offer(model).schema_hash;
  auto follower = ModelFollower::start(node, hash, output).value();
  ASSERT_TRUE(succeeds(follower.next()));
  fs::remove(output / "config.json");
  // A new offer makes it look at once.
  const ServedModel mirror = serve(folder / "1", {version});
  ASSERT_TRUE(succeeds(follower.next()));
  EXPECT_EQ(tree_at(output), model);
}

TEST_F(Folders, ReuseWhatIsThereThoughItHasShifted) {
  ASSERT_TRUE(succeeds(bring(model)));
  NamedTensors longer = weights(1, 8);
  longer.emplace("0.a layer that lengthens the header", *Tensor::zeros({5}, DType::float64));
  const Tree next = {{"config.json", "{}"}, {"moved/model.safetensors", file_of(longer)}};
  const auto fetched = bring(next).value();
  EXPECT_EQ(tree_at(output), next);
  EXPECT_LT(fetched.model.file_bytes - fetched.reused, 1000U);
}

TEST_F(Folders, KeepTheirUsersFiles) {
  const Tree own = {{"notes.txt", "mine"},
                    {"tokenizer/extra", "mine"},
                    {"logs/none/today", "mine"},
                    {"runs/1/loss", "mine"},
                    {"later/", ""},
                    {"config.json", "{}"}};
  plant(output, own);
  fs::permissions(output, fs::perms::owner_all);
  Tree both = model + own;
  both.erase("logs/none/");
  ASSERT_TRUE(succeeds(bring(model)));
  EXPECT_EQ(tree_at(output), both);
  EXPECT_EQ(fs::status(output).permissions(), fs::perms::owner_all);

  const Tree next = {{"empty/now a folder", "x"}};
  ASSERT_TRUE(succeeds(bring(next)));
  EXPECT_EQ(tree_at(output), next + own);
  for (const char* path : {"notes.txt", "config.json", "runs", "notes.txt/inside", "runs/1/loss"}) {
    EXPECT_TRUE(fails(bring({{path, "theirs"}}), kRefused, "no fetch put it there")) << path;
    EXPECT_EQ(tree_at(output), next + own);
  }
}

TEST_F(Folders, KeepWhatTheirUserHasChanged) {
  ASSERT_TRUE(succeeds(bring(model)));
  plant(output, {{"config.json", "[]"}});
  EXPECT_TRUE(fails(fetch(), kRefused, "changed since it was fetched"));
  EXPECT_EQ(read_file(output / "config.json").value(), "[]");
  fs::remove(output / "config.json");
  // A file that was only touched, or copied back from a backup, is still the fetch's.
  fs::last_write_time(output / "model.safetensors", fs::file_time_type());
  const Tree next = model + Tree{{"model.safetensors", file_of(weights(2, 8))}};
  ASSERT_TRUE(succeeds(bring(next)));
  EXPECT_EQ(tree_at(output), next);
}

TEST_F(Folders, AreNeverWrittenThroughALink) {
  plant(folder.path(), {{"elsewhere/", ""}, {"out/", ""}});
  fs::create_directory_symlink("../elsewhere", output / "tokenizer");
  EXPECT_TRUE(fails(bring(model), kRefused, "tokenizer' is in the way"));
  EXPECT_TRUE(fs::is_empty(folder / "elsewhere"));
}

TEST_F(Folders, ChangeInOneStepOnceReadersHaveLetGo) {
  ASSERT_TRUE(succeeds(bring(model)));
  const Tree next = model + Tree{{"config.json", "2"}, {"model.safetensors", file_of(weights(2))}};
  offer(next);
  Descriptor reader(::open(sidecar.c_str(), O_RDONLY));
  ASSERT_EQ(::flock(reader.get(), LOCK_SH), 0);
  std::future<Result<FetchedModel>> second;
  std::promise<void> second_waits;
  const auto on_wait = [&](const std::string& reason) {
    EXPECT_EQ(reason, "a reader has locked the output");
    EXPECT_EQ(tree_at(output), model);
    second = std::async(std::launch::async, [&] {
      return fetch({.on_wait = [&](const auto&) { second_waits.set_value(); }});
    });
    second_waits.get_future().wait();
    plant(output, {{"saved meanwhile", "mine"}});
    reader = Descriptor();
  };
  ASSERT_TRUE(succeeds(fetch({.on_wait = on_wait})));
  EXPECT_TRUE(second.get()->holders.empty());
  EXPECT_EQ(tree_at(output), (next + Tree{{"saved meanwhile", "mine"}}));
}

TEST_F(Folders, RecoverFromACrashAtEachStepOfTheSwap) {
  const Tree own = {{"notes", "mine"}, {"runs/loss", "mine"}};
  const Tree next = {{"config.json", "2"}};
  using Moves = std::vector<std::pair<fs::path, fs::path>>;
  const fs::path draft = sidecar / "draft";
  const fs::path old = sidecar / "old";
  for (const Moves& done : {Moves{},
                            {{output, old}},
                            {{output, old}, {draft, output}},
                            {{output, old}, {draft, output}, {old, draft}}}) {
    SCOPED_TRACE(done.size());
    for (const fs::path& path : {output, folder / "other"}) fs::remove_all(path);
    ASSERT_TRUE(succeeds(bring(model)));
    plant(output, own);
    // A fetch to another place gives the draft and its receipt.
    ASSERT_TRUE(succeeds(fetch_model(fetcher, offer(next).digest, folder / "other")));
    fs::rename(folder / "other", draft);
    fs::rename(folder / ".other.hivekad/receipt", sidecar / "receipt.next");
    for (const auto& [from, to] : done) fs::rename(from, to);

    ASSERT_TRUE(succeeds(fetch()));
    EXPECT_EQ(tree_at(output), next + own);
    EXPECT_EQ(tree_at(sidecar).size(), 2U);
  }
}

}  // namespace
}  // namespace hivekad::test
