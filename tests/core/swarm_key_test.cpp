#include "core/swarm_key.hpp"

#include <gtest/gtest.h>

#include <hivekad/files.hpp>
#include <hivekad/text.hpp>

#include "core/crypto.hpp"
#include "support/results.hpp"
#include "support/temp_dir.hpp"

namespace hivekad::test {
namespace {

// It starts and ends with white space, which a raw key must keep.
constexpr std::string_view kRaw = "\n secret-secret-secret-secret \r\n";
constexpr std::string_view kBase64 = "CiBzZWNyZXQtc2VjcmV0LXNlY3JldC1zZWNyZXQgDQo=";

std::string key_file(std::string_view encoding, std::string_view body,
                     const std::string& line_end = "\n") {
  return "/key/swarm/psk/1.0.0/" + line_end + std::string(encoding) + line_end + std::string(body);
}

TEST(SwarmKey, ReadsEveryEncodingHoweverItWasSaved) {
  const std::string hex = to_hex(kRaw);
  const std::string wrapped = hex.substr(0, 32) + "\n" + hex.substr(32);
  const std::pair<std::string_view, std::string_view> forms[] = {
      {"/base16/", hex},
      {"/base16/", wrapped},
      {"/base64/", kBase64},
      {"/base64/", kBase64.substr(0, 43)},
      {"/bin/", kRaw}};
  for (const auto& [encoding, body] : forms) {
    for (const char* start : {"", "\xef\xbb\xbf", "\n  "}) {
      for (const char* line_end : {"\n", "\r\n", " \t\n"}) {
        for (const char* end : {"", "\n", " \r\n\r\n"}) {
          const std::string content = start + key_file(encoding, body, line_end) + end;
          const auto key = SwarmKey::parse(content);
          ASSERT_TRUE(succeeds(key)) << printable(content);
          EXPECT_EQ(as_chars(key->secret()), kRaw) << printable(content);
        }
      }
    }
  }
}

TEST(SwarmKey, NamesTheFaultAndNeverTheKey) {
  const std::string hex = to_hex(kRaw);
  const std::pair<std::string, std::string_view> cases[] = {
      {" \n", "it is empty"},
      {hex, "first line is not /key/swarm/psk/1.0.0/"},
      {"/key/swarm/psk/1.0.0/\n" + hex, "second line is not /base16/"},
      {key_file("/base16/", hex.substr(2)), "31 bytes, not 32"},
      {key_file("/base16/", hex + "00"), "33 bytes, not 32"},
      {key_file("/base16/", hex.substr(1)), "not pairs of hex digits"},
      {key_file("/base16/", kBase64), "not pairs of hex digits"},
      {key_file("/base16/", ""), "0 bytes, not 32"},
      {key_file("/base64/", hex), "48 bytes, not 32"},
      {key_file("/base64/", kRaw), "not base64"},
      {key_file("/bin/", hex), "64 bytes, not 32"},
      {std::string("\xff\xfe/\0k\0e\0y\0", 10), "UTF-16"},
      {"\x08\x01\x12\x40", "looks like an identity"}};
  for (const auto& [content, why] : cases) {
    const auto key = SwarmKey::parse(content);
    ASSERT_TRUE(fails(key, ErrorCode::invalid_argument, why));
    for (const char* piece : {"secret", "736563", "ZWNy"}) {
      EXPECT_EQ(key.error().message.find(piece), std::string::npos) << key.error().message;
    }
  }
}

TEST(SwarmKey, IsSavedOnceAndForItsOwnerAlone) {
  const TempDir dir;
  const SwarmKey key = SwarmKey::generate();
  EXPECT_TRUE(fails(SwarmKey::load(dir / "key"), ErrorCode::invalid_argument, "No such file"));
  ASSERT_TRUE(succeeds(key.save(dir / "key")));
  EXPECT_TRUE(fails(SwarmKey::generate().save(dir / "key"), ErrorCode::refused));
  EXPECT_EQ(*read_file(dir / "key"), key_file("/base16/", to_hex(as_chars(key.secret())) + "\n"));
  EXPECT_FALSE(exposure_of(dir / "key"));
  std::filesystem::permissions(dir / "key", std::filesystem::perms(0640));
  EXPECT_NE(exposure_of(dir / "key").value().find("mode 0640"), std::string::npos);
}

}  // namespace
}  // namespace hivekad::test
