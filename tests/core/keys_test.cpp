#include "core/keys.hpp"

#include <map>

#include <gtest/gtest.h>

#include <hivekad/files.hpp>

#include "core/varint.hpp"
#include "support/results.hpp"
#include "support/temp_dir.hpp"

namespace hivekad {
namespace {

namespace fs = std::filesystem;
using test::fails;

TEST(Varint, RoundTripsAndRefusesWhatIsCutShortOrTooLarge) {
  EXPECT_EQ(Varint(300).bytes(), "\xac\x02");
  for (const std::uint64_t number : {0ULL, 127ULL, 128ULL, ~0ULL}) {
    const Varint varint(number);
    std::string_view cut = varint.bytes().substr(0, varint.bytes().size() - 1);
    EXPECT_FALSE(take_varint(cut));
    std::string_view whole = varint.bytes();
    EXPECT_EQ(take_varint(whole), number);
    EXPECT_EQ(whole, "");
  }
  std::string_view too_large = "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02";
  EXPECT_FALSE(take_varint(too_large));
}

TEST(Files, AreWrittenWholeAndErrorsNameThePath) {
  const test::TempDir dir;
  write_file(dir / "f", "old").value();
  write_file(dir / "f", "new", {.mode = 0600}).value();
  EXPECT_TRUE(
      fails(write_file(dir / "f", "x", {.if_exists = IfExists::refuse}), ErrorCode::refused));
  EXPECT_EQ(*read_file(dir / "f"), "new");
  EXPECT_EQ(fs::status(dir / "f").permissions(), fs::perms{0600});
  EXPECT_EQ(std::distance(fs::directory_iterator(dir.path()), {}), 1);

  EXPECT_TRUE(fails(read_file(dir / "absent"), ErrorCode::not_found, "absent"));
  EXPECT_TRUE(fails(read_file(dir.path()), ErrorCode::invalid_argument, "directory"));
  EXPECT_TRUE(fails(read_file(dir / "f", 2), ErrorCode::invalid_argument, "larger than 2"));
  EXPECT_TRUE(fails(write_file(dir / "no/f", ""), ErrorCode::local_failure, "no/f"));
}

TEST(Keys, SignVerifyAndSurviveTheirFile) {
  for (const auto& [type, prefix] :
       {std::pair{KeyType::ed25519, "12D3Koo"}, std::pair{KeyType::rsa, "Qm"},
        std::pair{KeyType::secp256k1, "16Uiu2"}, std::pair{KeyType::ecdsa, "Qm"}}) {
    const test::TempDir dir;
    const PrivateKey key = *load_or_create_key(dir / "key", type);
    EXPECT_EQ(fs::status(dir / "key").permissions(), fs::perms::owner_read);
    EXPECT_TRUE(key.peer_id().to_string().starts_with(prefix));
    EXPECT_EQ(load_or_create_key(dir / "key", KeyType::ed25519)->peer_id(), key.peer_id());
    EXPECT_EQ(PrivateKey::from_protobuf(key.to_protobuf() + "\r\n")->peer_id(), key.peer_id());

    const PublicKey sent = *PublicKey::from_protobuf(key.public_key().to_protobuf());
    EXPECT_TRUE(sent.verify("text", key.sign("text")));
    EXPECT_FALSE(sent.verify("other", key.sign("text")));
    EXPECT_FALSE(sent.verify("text", "short"));
  }
}

TEST(Keys, AWrongFileIsNamedAndLeftAlone) {
  const test::TempDir dir;
  const PrivateKey key = PrivateKey::generate();
  std::string damaged = key.to_protobuf();
  damaged[10] ^= 1;
  for (const auto& [content, why] : std::map<std::string, std::string>{
           {"", "empty"},
           {"some text", "not a key"},
           {"-----BEGIN SOMETHING-----", "PEM"},
           {"\x08\x02\x12\x01x", "ECDSA key is damaged"},
           {"\x08\x02\x12\x20" + std::string(32, '\0'), "ECDSA key is damaged"},
           {"\x08\x04\x12\x01x", "not a key"},
           {key.to_protobuf().substr(0, 30), "cut short"},
           {key.public_key().to_protobuf(), "public key"},
           {damaged, "damaged"}}) {
    write_file(dir / "key", content).value();
    EXPECT_TRUE(
        fails(load_or_create_key(dir / "key", KeyType::ed25519), ErrorCode::invalid_argument, why));
    EXPECT_EQ(*read_file(dir / "key"), content);
  }
}

}  // namespace
}  // namespace hivekad
