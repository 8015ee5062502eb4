// Folders as transformers, diffusers and peft write them.

#include <gmock/gmock.h>

#include "files.hpp"
#include "tensor/model_files.hpp"

namespace hivekad::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Variant = std::optional<std::string>;

class Folders : public Files {
 protected:
  /// A file with one tensor, whose name shows later that this file was read.
  void weights(const fs::path& file, const std::string& tensor) {
    write_safetensors(file, {{.name = tensor}});
  }

  /// Two shards with the tensors NAME1 and NAME2. `shard` has {} for the shard's number.
  void shards(const fs::path& index, const std::string& shard, const std::string& name) {
    const auto first = fmt::format(fmt::runtime(shard), "-00001-of-00002");
    const auto second = fmt::format(fmt::runtime(shard), "-00002-of-00002");
    weights(index.parent_path() / first, name + "2");
    weights(index.parent_path() / second, name + "1");
    write(index, fmt::format(R"({{"weight_map": {{"{0}2": "{1}", "{0}1": "{2}"}}}})", name, first,
                             second));
  }

  void pipeline() {
    write("model_index.json",
          R"({"_class_name": ["file", "Custom"], "strict": true, "sizes": [1, 2],
        "checker": [null, null], "scheduler": ["diffusers", "S"], "unet": ["diffusers", "U"],
        "text": ["transformers", "T"], "text_2": ["transformers", "T"]})");
    write("scheduler/scheduler_config.json", "{}");
    weights("text/model.safetensors", "w");
    weights("text_2/model.safetensors", "w");
    shards("unet/diffusion_pytorch_model.safetensors.index.json",
           "diffusion_pytorch_model{}.safetensors", "u");
  }

  /// The tensors' names, or the error. It also fills in `notices`.
  std::string read(const Variant& variant = {}, const fs::path& subfolder = {}) {
    notices.clear();
    const auto schema = read_schema(dir / subfolder, {.variant = variant},
                                    [&](std::string_view it) { notices.emplace_back(it); });
    if (!schema) return schema.error().message;
    std::string names;
    for (const auto& tensor : *schema) names += (names.empty() ? "" : " ") + tensor.name;
    return names;
  }

  /// locate_tensors() fails with that code, and read_schema() with invalid_argument.
  testing::AssertionResult fails_with(ErrorCode code, std::string_view text,
                                      const Variant& variant = {}) {
    auto result = fails(tensor::locate_tensors(dir.path(), variant), code, text);
    if (!result) return result;
    return fails(read_schema(dir.path(), {.variant = variant}), ErrorCode::invalid_argument, text);
  }

  std::vector<std::string> notices;
};

TEST_F(Folders, TheOnlyWeightsNeedNoOption) {
  int folder = 0;
  for (const char* name :
       {"model.safetensors", "model.fp16.safetensors", "adapter_model.safetensors",
        "diffusion_pytorch_model.non_ema.safetensors", "base_1.0.safetensors"}) {
    const fs::path path = std::to_string(++folder);
    weights(path / name, "w");
    write(path / "pytorch_model.bin", "\x80\x02");
    write(path / "model.safetensors.json", "{}");
    EXPECT_EQ(read({}, path), "w") << name;
    EXPECT_THAT(notices, IsEmpty());
  }
}

TEST_F(Folders, PlainWeightsComeFirstWithANotice) {
  weights("model.safetensors", "plain");
  weights("model.fp16.safetensors", "half");
  EXPECT_EQ(read(), "plain");
  EXPECT_THAT(
      notices,
      ElementsAre(HasSubstr("read model.safetensors, and left out model.fp16.safetensors;")));
  EXPECT_EQ(read("fp16"), "half");
  EXPECT_THAT(notices, IsEmpty());
  EXPECT_EQ(read(""), "plain");
  EXPECT_THAT(notices, IsEmpty());
  EXPECT_TRUE(fails_with(ErrorCode::invalid_argument,
                         "no variant 'fp', only plain weights and the variant fp16", "fp"));
  EXPECT_THAT(read("fp16", "model.safetensors"), HasSubstr("this is a file"));
}

TEST_F(Folders, SeveralVariantsNeedAChoice) {
  weights("model.bf16.safetensors", "brain");
  weights("model.fp16.safetensors", "half");
  EXPECT_TRUE(fails_with(ErrorCode::refused, "the variant bf16 and the variant fp16"));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, "no plain weights", ""));
  EXPECT_EQ(read("bf16"), "brain");
}

TEST_F(Folders, ShardedVariantsHaveTwoSpellings) {
  shards("model.safetensors.fp16.index.json", "model{}.fp16.safetensors", "old");
  EXPECT_EQ(read(), "old1 old2");
  EXPECT_THAT(notices, IsEmpty());
  shards("model.safetensors.index.v1.5.json", "model.v1.5{}.safetensors", "new");
  shards("model.safetensors.index.json", "model{}.safetensors", "plain");
  EXPECT_EQ(read("fp16"), "old1 old2");
  EXPECT_EQ(read("v1.5"), "new1 new2");
  EXPECT_EQ(read(), "plain1 plain2");
  EXPECT_THAT(
      notices,
      ElementsAre(HasSubstr(
          "left out model.safetensors.fp16.index.json and model.safetensors.index.v1.5.json;")));
  shards("model.safetensors.index.fp16.json", "model.fp16{}.safetensors", "again");
  EXPECT_EQ(read("fp16"), "again1 again2");
  EXPECT_THAT(notices, ElementsAre(HasSubstr("left out model.safetensors.fp16.index.json;")));
}

TEST_F(Folders, IncompleteShardsAreBadInput) {
  shards("model.safetensors.index.fp16.json", "model.fp16{}.safetensors", "w");
  fs::remove(dir / "model.fp16-00002-of-00002.safetensors");
  EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, "00002.safetensors: cannot open"));
  fs::remove(dir / "model.safetensors.index.fp16.json");
  EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, "no index"));
}

TEST_F(Folders, AModelSavedTwiceIsReadAsItsLibraryDoes) {
  for (const std::string model : {"model", "diffusion_pytorch_model"}) {
    const fs::path folder = model;
    weights(folder / (model + ".safetensors"), "whole");
    shards(folder / (model + ".safetensors.index.json"), model + "{}.safetensors", "part");
    EXPECT_EQ(read({}, folder), model == "model" ? "whole" : "part1 part2");
    EXPECT_THAT(notices, ElementsAre(HasSubstr("left out")));
  }
}

TEST_F(Folders, AnIndexAndItsFilesAreOneModel) {
  weights("one/model.safetensors", "w");
  write("one/model.safetensors.index.json", R"({"weight_map": {"w": "model.safetensors"}})");
  EXPECT_EQ(read({}, "one"), "w");
  EXPECT_THAT(notices, IsEmpty());
  weights("odd/layer.safetensors", "w");
  write("odd/net.safetensors.index.json", R"({"weight_map": {"w": "layer.safetensors"}})");
  EXPECT_EQ(read({}, "odd"), "w");
  EXPECT_THAT(notices, IsEmpty());
}

TEST_F(Folders, TwoModelsAreRefusedWithTheChoices) {
  weights("model.safetensors", "base");
  weights("adapter_model.safetensors", "lora");
  EXPECT_TRUE(fails_with(ErrorCode::refused, "adapter_model.safetensors and model.safetensors"));
  EXPECT_EQ(read({}, "adapter_model.safetensors"), "lora");
  for (int step = 10; step < 30; ++step) weights(fmt::format("run/{}.safetensors", step), "w");
  EXPECT_THAT(read({}, "run"), HasSubstr("17.safetensors and 12 more;"));
}

TEST_F(Folders, AStandardNameComesFirstWithANotice) {
  weights("model.safetensors", "w");
  weights("optimizer.safetensors", "moment");
  weights("2_Dense/model.safetensors", "dense");
  EXPECT_EQ(read(), "w");
  EXPECT_THAT(notices, ElementsAre(HasSubstr("left out optimizer.safetensors and 2_Dense/;")));
}

TEST_F(Folders, AFolderMayHaveNoModelOfItsOwn) {
  EXPECT_TRUE(fails_with(ErrorCode::not_found, "no safetensors file"));
  write("pytorch_model.fp16.bin", "\x80\x02");
  EXPECT_TRUE(fails_with(ErrorCode::not_found, "pickles such as pytorch_model.fp16.bin"));
  weights("a/model.safetensors", "w");
  EXPECT_TRUE(fails_with(ErrorCode::not_found, "only in a/;"));
  weights("b/model.safetensors", "w");
  EXPECT_TRUE(fails_with(ErrorCode::refused, "only in a/ and b/;"));
}

TEST_F(Folders, APipelineIsItsComponents) {
  pipeline();
  EXPECT_EQ(read(), "text.w text_2.w unet.u1 unet.u2");
  EXPECT_THAT(notices, IsEmpty());
  weights("all_in_one.safetensors", "w");
  weights("checker/model.safetensors", "w");
  EXPECT_EQ(read(), "text.w text_2.w unet.u1 unet.u2");
  EXPECT_THAT(notices, ElementsAre(HasSubstr("left out all_in_one.safetensors and checker/;")));
}

TEST_F(Folders, APipelinesFilesKeepTheirLinks) {
  pipeline();
  fs::rename(dir / "text/model.safetensors", dir / "blob");
  fs::create_symlink("../blob", dir / "text/model.safetensors");
  const auto stored = tensor::locate_tensors(dir.path()).value();
  EXPECT_EQ(stored.front().file, dir / "text/model.safetensors");
  EXPECT_EQ(stored.back().file, dir / "unet/diffusion_pytorch_model-00001-of-00002.safetensors");
}

TEST_F(Folders, AComponentWithoutTheVariantGivesItsPlainWeights) {
  pipeline();
  weights("unet/diffusion_pytorch_model.fp16.safetensors", "half");
  EXPECT_EQ(read("fp16"), "text.w text_2.w unet.half");
  EXPECT_THAT(notices, IsEmpty());
  EXPECT_EQ(read(), "text.w text_2.w unet.u1 unet.u2");
  EXPECT_THAT(notices, ElementsAre(HasSubstr("unet/diffusion_pytorch_model.fp16.safetensors")));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, "no variant 'bf16'", "bf16"));
}

TEST_F(Folders, AnIncompletePipelineSaysSo) {
  pipeline();
  fs::remove_all(dir / "text_2");
  fs::remove(dir / "text/model.safetensors");
  write("text/config.json", "{}");
  EXPECT_EQ(read(), "unet.u1 unet.u2");
  EXPECT_THAT(notices, ElementsAre(HasSubstr("lacks text and text_2,")));
  write("text/pytorch_model.bin", "\x80\x02");
  EXPECT_TRUE(fails_with(ErrorCode::not_found, "text: the folder has no safetensors"));
  fs::remove_all(dir / "text");
  fs::remove_all(dir / "unet");
  weights("all_in_one.safetensors", "w");
  EXPECT_EQ(read(), "w");
}

TEST_F(Folders, ABadPipelineIndexIsNamed) {
  for (const char* text : {"", "{", "[]", R"({"../unet": ["diffusers", "U"]})"}) {
    write("model_index.json", text);
    EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, "model_index.json: ")) << text;
  }
}

}  // namespace
}  // namespace hivekad::test
