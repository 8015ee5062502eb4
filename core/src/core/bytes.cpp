#include <charconv>

#include <hivekad/bytes.hpp>
#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

namespace hivekad {

Result<Bytes> Bytes::from_hex(std::string_view hex) {
  hex = trim(hex);
  if (hex.starts_with("0x") || hex.starts_with("0X")) hex.remove_prefix(2);
  if (const auto bad = hex.find_first_not_of("0123456789abcdefABCDEF"); bad != hex.npos) {
    return fail(ErrorCode::invalid_argument, "'{}' at position {} is not a hex digit",
                printable(hex.substr(bad, 1)), bad + 1);
  }
  if (hex.size() % 2 != 0) {
    return fail(ErrorCode::invalid_argument, "{} hex digits do not make whole bytes", hex.size());
  }
  std::string data(hex.size() / 2, '\0');
  for (std::size_t i = 0; i < data.size(); ++i) {
    unsigned char byte = 0;
    std::from_chars(hex.data() + 2 * i, hex.data() + 2 * i + 2, byte, 16);
    data[i] = static_cast<char>(byte);
  }
  return Bytes(std::move(data));
}

std::string Bytes::hex() const {
  return to_hex(data_);
}

}  // namespace hivekad
