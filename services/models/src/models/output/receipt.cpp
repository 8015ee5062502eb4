#include "models/output/receipt.hpp"

#include <hivekad/errors.hpp>

#include "service/shapes.hpp"

namespace hivekad::models {
namespace {

constexpr std::int64_t kFormat = 1;

}  // namespace

Result<Receipt> Receipt::parse(std::string_view bytes) {
  const Error damaged{ErrorCode::local_failure, "it is damaged"};
  const auto value = Value::from_msgpack(bytes);
  if (!value) return damaged;
  if (const auto format = service::shaped<std::int64_t>(*value);
      format && std::get<0>(*format) != kFormat) {
    return Error{ErrorCode::local_failure, "a later release of hivekad wrote it"};
  }
  const auto fields =
      service::shaped<std::int64_t, Value, std::string, Bytes, List, std::int64_t>(*value);
  if (!fields) return damaged;
  const auto& [format, said, owner, manifest_bytes, files, inode] = *fields;
  auto release = Release::parse(said);
  auto manifest = Manifest::parse(manifest_bytes.str());
  if (!release || !manifest || hash_of(manifest_bytes.str()) != release->model.digest.str()) {
    return damaged;
  }
  Receipt receipt{.release = std::move(*release),
                  .owner = owner,
                  .manifest_bytes = manifest_bytes.str(),
                  .manifest = std::make_shared<Manifest>(std::move(*manifest)),
                  .inode = static_cast<std::uint64_t>(inode)};
  for (const Value& entry : files) {
    const auto file = service::shaped<Bytes, std::int64_t, std::int64_t, std::int64_t, bool>(entry);
    if (!file) return damaged;
    const auto& [path, size, written, number, is_fetched] = *file;
    if (!path.empty() && !check_path(path.str())) return damaged;
    receipt.files[path.str()] = {{size, written, static_cast<std::uint64_t>(number)}, is_fetched};
  }
  return receipt;
}

std::string Receipt::serialize() const {
  List entries;
  for (const auto& [path, file] : files) {
    entries.emplace_back(List{Bytes(path), file.stamp.size, file.stamp.written,
                              static_cast<std::int64_t>(file.stamp.inode), file.is_fetched});
  }
  return Value(List{kFormat, release.to_value(), owner, Bytes(manifest_bytes), std::move(entries),
                    static_cast<std::int64_t>(inode)})
      .to_msgpack();
}

}  // namespace hivekad::models
