#include <array>
#include <fstream>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <hivekad/id.hpp>
#include <hivekad/schema.hpp>
#include <hivekad/value.hpp>

#include "files.hpp"

// Every hash here came from hivemind 1.1.12's compute_schema_hash.

namespace hivekad::test {
namespace {

using namespace std::string_literals;

/// One float32 tensor of 2 by 3.
constexpr std::string_view kMatrixHash = "146f7c5c169704cb31db7afcc541179aee51384c";
constexpr std::string_view kMiniLmHash = "79dc2451ea0205de4c161fc6565937bca564e2c7";

std::string npy(const std::string& descr, const std::string& shape, char version = 1) {
  const auto header =
      "{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + ", } \n";
  return "\x93NUMPY"s + version + '\0' + with_length(header, version == 1 ? 2 : 4);
}

/// The tensors of sentence-transformers/all-MiniLM-L6-v2, and not in the order of their names.
Schema mini_lm() {
  Schema model{{.shape = {1, 512}, .dtype = DType::int64, .name = "embeddings.position_ids"},
               {.shape = {30522, 384}, .name = "embeddings.word_embeddings.weight"},
               {.shape = {512, 384}, .name = "embeddings.position_embeddings.weight"},
               {.shape = {2, 384}, .name = "embeddings.token_type_embeddings.weight"}};
  const auto add = [&](const std::string& name, const std::vector<std::int64_t>& shape) {
    model.push_back({.shape = shape, .name = name + ".weight"});
    model.push_back({.shape = {shape[0]}, .name = name + ".bias"});
  };
  add("embeddings.LayerNorm", {384});
  for (int n = 0; n < 6; ++n) {
    const auto layer = fmt::format("encoder.layer.{}.", n);
    for (const char* part : {"self.query", "self.key", "self.value", "output.dense"}) {
      add(layer + "attention." + part, {384, 384});
    }
    add(layer + "attention.output.LayerNorm", {384});
    add(layer + "intermediate.dense", {1536, 384});
    add(layer + "output.dense", {384, 1536});
    add(layer + "output.LayerNorm", {384});
  }
  add("pooler.dense", {384, 384});
  return model;
}

TEST(SchemaHash, TakesDescriptionsInCode) {
  EXPECT_EQ(schema_hash({{.shape = {2, 3}, .dtype = DType::float32}}).hex(), kMatrixHash);
  EXPECT_EQ(schema_hash({{.shape = {2, 3}, .pin_memory = true}}).hex(),
            "03e5e09b6851717f699506f96cca9bc78b18261c");
}

TEST(SchemaHash, SpellsDevicesAsTensorsDo) {
  const auto on = [](const char* device) {
    return schema_hash({{.shape = {2, 3}, .device = device}}).hex();
  };
  EXPECT_EQ(on("cpu:0"), kMatrixHash);
  EXPECT_EQ(on("cuda"), "31001901b9325561c1e1270ac3b7cf7c11dd098f");
  EXPECT_EQ(on("cuda:0"), "31001901b9325561c1e1270ac3b7cf7c11dd098f");
  EXPECT_EQ(on("cuda:1"), "54b918bf05b6aadccea912ff5fbdda8306b13a23");
  EXPECT_EQ(on("mps"), "c0427c50794c07df2ebefc4642994b06cd7b2b0f");
}

TEST(SchemaHash, SpellsEveryDTypeAsTorchDoes) {
  Schema all;
  for (int n = 0; n <= static_cast<int>(DType::complex128); ++n) {
    const auto dtype = static_cast<DType>(n);
    EXPECT_EQ(parse_dtype(to_string(dtype)).value(), dtype);
    all.push_back({.shape = {2}, .dtype = dtype});
  }
  EXPECT_EQ(schema_hash(all).hex(), "56c3754ebd7bea642fe9c81cad0b9630b709a20a");
  EXPECT_EQ(parse_dtype("torch.half").value(), DType::float16);
  EXPECT_TRUE(fails(parse_dtype(""), ErrorCode::invalid_argument, "unknown dtype"));
}

TEST_F(Files, EveryVectorMatches) {
  std::ifstream vectors(HIVEKAD_VECTORS "/schemas.json");
  int rows = 0;
  for (std::string line; std::getline(vectors, line);) {
    if (!line.starts_with('{')) continue;
    line.resize(line.rfind('}') + 1);
    const Map row = Value::parse(line)->as<Map>();
    const Bytes hash = schema_hash(read_schema(write("row", line)).value());
    EXPECT_EQ(Value(hash.hex()), *row.find("schema_hash")) << line;
    EXPECT_EQ(Value(Id::of(hash).hex()), *row.find("key_id")) << line;
    ++rows;
  }
  EXPECT_EQ(rows, 25);
}

TEST_F(Files, MiniLmHasItsKnownHashWholeOrInShards) {
  const Schema model = mini_lm();
  EXPECT_EQ(hash_of(write_safetensors("whole/model.safetensors", model)), kMiniLmHash);
  EXPECT_EQ(hash_of(dir / "whole"), kMiniLmHash);

  // As in the Hugging Face cache, where every file is a link to a blob with no telling name.
  std::array<Schema, 2> shards;
  std::string index;
  for (std::size_t n = 0; n < model.size(); ++n) {
    shards[n % 2].push_back(model[n]);
    index += fmt::format(R"({}"{}": "{}.safetensors")", n ? "," : "", model[n].name, n % 2);
  }
  write_safetensors("blobs/a", shards[0]);
  write_safetensors("blobs/b", shards[1]);
  write("blobs/c", R"({"metadata": {}, "weight_map": {)" + index + "}}");
  fs::create_directory(dir / "snapshot");
  fs::create_symlink("../blobs/a", dir / "snapshot/0.safetensors");
  fs::create_symlink("../blobs/b", dir / "snapshot/1.safetensors");
  fs::create_symlink("../blobs/c", dir / "snapshot/model.safetensors.index.json");
  EXPECT_EQ(hash_of(dir / "snapshot"), kMiniLmHash);
  EXPECT_EQ(hash_of(dir / "snapshot/model.safetensors.index.json"), kMiniLmHash);
}

TEST_F(Files, NamesSortByTheirBytes) {
  const auto path = write_safetensors(
      "m", {{.name = "é"}, {.name = "a.2"}, {.shape = {0}, .name = "a.10"}, {.name = "B"}});
  std::string names;
  for (const auto& tensor : read_schema(path).value()) names += tensor.name + " ";
  EXPECT_EQ(names, "B a.10 a.2 é ");
}

TEST_F(Files, AHeaderLengthMayLookLikeAnotherFormat) {
  for (const std::size_t length : {0x0280, 0x5b, 0x7b, 0xfeff}) {
    std::string header = R"({"a":{"dtype":"F32","shape":[2,3],"data_offsets":[0,24]}})";
    header.resize(length, ' ');
    EXPECT_EQ(hash_of(write("blob", with_length(header, 8), 24)), kMatrixHash) << length;
  }
}

TEST_F(Files, OptionsReplaceDeviceAndGradientFlag) {
  const auto path = write_safetensors("m", {{.name = "a"}, {.dtype = DType::int64, .name = "b"}});
  const Schema expected{{.device = "cuda:0", .requires_grad = true, .name = "a"},
                        {.dtype = DType::int64, .device = "cuda:0", .name = "b"}};
  EXPECT_EQ(read_schema(path, {.device = "cuda", .requires_grad = true}).value(), expected);
  for (const char* device : {"gpu", "cuda:", "cuda:-1", "cuda:0x", "CUDA", ""}) {
    EXPECT_TRUE(
        fails(read_schema(path, {.device = device}), ErrorCode::invalid_argument, "unknown device"))
        << device;
  }
}

TEST_F(Files, ReadsEveryNpyVersion) {
  for (char version = 1; version <= 3; ++version) {
    EXPECT_EQ(hash_of(write("a", npy("'<f4'", "(2, 3)", version), 24)), kMatrixHash);
  }
  EXPECT_EQ(read_schema(write("a", npy("'|b1'", "()"), 1)).value(),
            (Schema{{.dtype = DType::boolean}}));
  EXPECT_TRUE(refused(write("a", npy("'<f4'", "(2, 3)", 4), 24), "version 4"));
  EXPECT_TRUE(refused(write("a", npy("'|O'", "(2,)"), 16), "no dtype for NumPy's '|O'"));
  EXPECT_TRUE(refused(write("a", npy("[('a', '<f4')]", "(2,)"), 8), "no dtype"));
  EXPECT_TRUE(refused(write("a", npy("'<f4'", "(-1,)")), "length of -1"));
  EXPECT_TRUE(refused(write("a", npy("'<f4'", "2")), "'shape' tuple"));
}

TEST_F(Files, JsonReadsTheSameHoweverItWasSaved) {
  const std::string list = "\r\n[{\"shape\": [2, 3],\r\n\"dtype\": \"torch.float32\"}]\r\n";
  std::string little;
  std::string big;
  for (const char c : list) {
    little += {c, '\0'};
    big += {'\0', c};
  }
  for (const auto& text :
       {list, "\xef\xbb\xbf" + list, "\xff\xfe" + little, "\xfe\xff" + big, little, big,
        R"({"shape": [2.0, 3], "dtype": "float", "device": null})"s}) {
    EXPECT_EQ(hash_of(write("list", text)), kMatrixHash);
  }
  const std::u16string wide = u"\ufeff[{\"shape\": [], \"dtype\": \"int8\", \"name\": \"é😀\"}]";
  const auto path = write("list", {reinterpret_cast<const char*>(wide.data()), 2 * wide.size()});
  EXPECT_EQ(read_schema(path)->at(0).name, "é😀");
}

TEST_F(Files, BadJsonSaysWhatAndWhere) {
  const std::string good = R"([{"shape": [1], "dtype": "int8"}, )";
  for (const auto& [item, message] : std::vector<std::pair<std::string, std::string>>{
           {"\n}", "line 2, column 1"},
           {"3]", "tensor 2: expected an object"},
           {R"({"shape": [1]}])", "tensor 2: 'dtype' is missing"},
           {R"({"shape": [-1], "dtype": "int8"}])", "tensor 2: 'shape' must be"},
           {R"({"shape": [1.5], "dtype": "int8"}])", "'shape' must be"},
           {R"({"shape": [4294967296, 4294967296], "dtype": "int8"}])", "too large"},
           {R"({"shape": [], "dtype": "\u001b[2J"}])", "unknown dtype"},
           {R"({"shape": [], "dtype": "half", "require_grad": true}])", "field 'require_grad'"},
           {R"({"shape": [], "dtype": "half", "requires_grad": "no"}])", "true or false"},
           {R"({"shape": [], "dtype": "int8", "requires_grad": true}])", "cannot require"},
           {std::string(100'000, '[') + std::string(100'001, ']'), "expected an object"}}) {
    EXPECT_TRUE(refused(write("list.json", good + item), message));
  }
  EXPECT_TRUE(refused(write("config.json", R"({"hidden_size": 384})"), "neither a list"));
}

TEST_F(Files, BadSafetensorsSayWhatAndWhere) {
  const auto file = [&](const std::string& fields, int data_bytes) {
    return write("m", with_length(R"({"w":{"dtype":)" + fields + "}}", 8), data_bytes);
  };
  EXPECT_TRUE(
      refused(file(R"("F7","shape":[],"data_offsets":[0,4])", 4), "'w': unsupported dtype"));
  EXPECT_TRUE(refused(file(R"("F32","shape":[2],"data_offsets":[0,4])", 4), "needs 8 bytes"));
  EXPECT_TRUE(refused(file(R"("F32","shape":[],"data_offsets":[4,8])", 8), "'w' starts at byte"));
  EXPECT_TRUE(refused(file(R"("F32","shape":[],"data_offsets":[4,0])", 4), "data_offsets"));
  EXPECT_TRUE(refused(file(R"("F32","shape":[],"data_offsets":[0,4])", 6), "2 bytes follow"));
  EXPECT_TRUE(refused(file("nonsense", 0), "header: bad JSON"));
  EXPECT_TRUE(refused(write("m", "\xff\xff\xff\xff\0\0\0\0{}"s), "the most is 100000000"));
}

TEST_F(Files, EveryTruncationIsNoticed) {
  for (const auto& path : {write_safetensors("m.safetensors", {{.shape = {2, 3}, .name = "w"}}),
                           write("a.npy", npy("'<f4'", "(2, 3)"), 24)}) {
    ASSERT_EQ(hash_of(path), kMatrixHash);
    for (auto size = fs::file_size(path) - 1; size >= 6; --size) {
      fs::resize_file(path, size);
      EXPECT_TRUE(refused(path, "truncated")) << size;
    }
  }
}

TEST_F(Files, MistakenFilesAreNamed) {
  const std::string pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n";
  EXPECT_TRUE(refused(write("lfs/model.safetensors", pointer), "Git LFS pointer"));
  EXPECT_TRUE(refused(dir / "lfs", "model.safetensors: this is a Git LFS pointer"));
  EXPECT_TRUE(refused(write("old/pytorch_model.bin", "\x80\x02\x8a\x0a"), "pickle"));
  EXPECT_TRUE(refused(dir / "old", "pickle"));
  EXPECT_TRUE(refused(write("new.pt", "PK\x03\x04 new/data.pkl"), "PyTorch pickle checkpoint"));
  EXPECT_TRUE(refused(write("page.safetensors", "<!doctype html>"), "web page"));
  EXPECT_TRUE(refused(write("notes", "hello"), "not a safetensors, .npy or JSON file"));
  EXPECT_TRUE(refused(write("empty", ""), "empty"));
  EXPECT_TRUE(refused(dir / "missing", "No such file"));
}

TEST_F(Files, IncompleteOrAmbiguousModelsAreRefused) {
  EXPECT_TRUE(refused(dir.path(), "no safetensors file"));
  write_safetensors("one", {{.name = "a"}});
  write_safetensors("two", {{.name = "a"}, {.name = "b"}});
  const auto index = [&](const std::string& map) {
    return write("index.json", R"({"weight_map": {)" + map + "}}");
  };
  EXPECT_TRUE(refused(index(R"("a": "one", "b": "gone")"), "shard gone: cannot open"));
  EXPECT_TRUE(refused(index(R"("a": "one", "b": "one")"), "'b' is missing from one"));
  EXPECT_TRUE(refused(index(R"("a": "one", "b": "two")"), "'a' is in both one and two"));
  EXPECT_TRUE(refused(index(R"("a": "../one")"), "outside"));

  write_safetensors("part/model-00001-of-00002.safetensors", {});
  EXPECT_TRUE(refused(dir / "part", "no index"));
  write_safetensors("pair/a.safetensors", {{.shape = {2, 3}, .name = "w"}});
  write("pair/._a.safetensors", "metadata");
  EXPECT_EQ(hash_of(dir / "pair"), kMatrixHash);
  write_safetensors("pair/b.safetensors", {});
  EXPECT_TRUE(refused(dir / "pair", "models: a.safetensors and b.safetensors"));
}

}  // namespace
}  // namespace hivekad::test
