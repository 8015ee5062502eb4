#include <gtest/gtest.h>

#include <hivekad/bytes.hpp>
#include <hivekad/peer_id.hpp>
#include <hivekad/text.hpp>

#include "support/results.hpp"

namespace hivekad::test {
namespace {

TEST(Printable, EscapesWhatCouldDriveATerminal) {
  EXPECT_EQ(printable("a\x1b[2J\r\n\x7f"), R"(a\x1b[2J\r\n\x7f)");
  EXPECT_EQ(printable("\xc2\x9b"), R"(\x9b)");
  EXPECT_EQ(printable("\xe2\x80\xa8"), R"(\u2028)");
}

TEST(Printable, KeepsOrdinaryTextAndEscapesInvalidUtf8) {
  EXPECT_EQ(printable("模型 é 🐝"), "模型 é 🐝");
  EXPECT_EQ(printable("\xff\xc0\x80\xed\xa0\x80\xe6"), R"(\xff\xc0\x80\xed\xa0\x80\xe6)");
}

TEST(Printable, CutsBetweenCodePoints) {
  EXPECT_EQ(printable("模型模型", 4), "模型...");
  EXPECT_EQ(printable("abcd", 4), "abcd");
}

TEST(Hex, ReadsWhatPeoplePaste) {
  EXPECT_EQ(Bytes::from_hex(" 0x00fFa1\r\n")->hex(), "00ffa1");
  EXPECT_TRUE(fails(Bytes::from_hex("abc"), ErrorCode::invalid_argument, "3 hex digits"));
  EXPECT_TRUE(fails(Bytes::from_hex("abgd"), ErrorCode::invalid_argument, "'g' at position 3"));
}

TEST(PeerId, ConvertsBetweenTextAndBytes) {
  const auto hashed = PeerId::parse("QmYyQSo1c1Ym7orWxLYvCrM2EmxFTANf8wXmmE7DWjhx5N").value();
  EXPECT_EQ(to_hex(hashed.bytes()),
            "12209dff3b17d74cf4d38a50d8b6383e92d181a10395a5e73a726dcccbd21bf6f0b9");
  const std::string inlined = "12D3KooWD3eckifWpRn9wQpMG9R9hX3sD158z7EqHWmweQAJU5SA";
  EXPECT_TRUE(to_hex(PeerId::parse(inlined)->bytes()).starts_with("002408011220"));
  EXPECT_EQ(PeerId::parse(inlined)->to_string(), inlined);
}

TEST(PeerId, NamesWhatIsWrong) {
  EXPECT_TRUE(fails(PeerId::parse("12D3Koo0"), ErrorCode::invalid_argument, "no '0'"));
  EXPECT_TRUE(fails(PeerId::parse("12D3KooWD3eck"), ErrorCode::invalid_argument, "52 characters"));
  EXPECT_TRUE(fails(PeerId::parse(""), ErrorCode::invalid_argument));
}

TEST(PeerId, ReadsACidInAnyUsualBase) {
  const auto peer = PeerId::parse("QmYyQSo1c1Ym7orWxLYvCrM2EmxFTANf8wXmmE7DWjhx5N").value();
  for (const char* text :
       {"bafzbeie5745rpv2m6tjyuugywy4d5ewrqgqqhfnf445he3omzpjbx5xqxe",
        "BAFZBEIE5745RPV2M6TJYUUGYWY4D5EWRQGQQHFNF445HE3OMZPJBX5XQXE",
        "k2k4r8ncs1yoluq95unsd7x2vfhgve0ncjoggwqx9vyh3vl8warrcp15",
        "zdvgqC3jczfCwLUoSyWT8GLc5UZ9aG4RkAg7XAfidRbX9qVj6",
        "f017212209dff3b17d74cf4d38a50d8b6383e92d181a10395a5e73a726dcccbd21bf6f0b9",
        "uAXISIJ3_OxfXTPTTilDYtjg-ktGBoQOVpec6cm3My9Ib9vC5"}) {
    EXPECT_EQ(PeerId::parse(text).value(), peer) << text;
  }
  EXPECT_TRUE(fails(PeerId::parse("bafybeie5745rpv2m6tjyuugywy4d5ewrqgqqhfnf445he3omzpjbx5xqxe"),
                    ErrorCode::invalid_argument, "not of a key"));
  EXPECT_TRUE(fails(PeerId::parse("bafz1"), ErrorCode::invalid_argument, "base 32 has no '1'"));
  EXPECT_TRUE(fails(PeerId::from_bytes("\x12\x20short"), ErrorCode::malformed));
}

}  // namespace
}  // namespace hivekad::test
