#include "models/content/content.hpp"

#include <algorithm>
#include <utility>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

namespace hivekad::models {

Extent Extent::in_memory(std::uint64_t begin, Tensor tensor) {
  const auto owner = std::make_shared<Tensor>(std::move(tensor));
  const std::span<char> bytes = owner->mutable_bytes();
  return {{begin, bytes.size()}, nullptr, 0, {owner, bytes.data()}};
}

Content::Content(std::vector<Extent> extents) : extents_(std::move(extents)) {
  std::erase_if(extents_, [](const Extent& it) { return it.size == 0; });
  std::ranges::sort(extents_, {}, &Range::begin);
}

Content::Extents::const_iterator Content::extent_at(std::uint64_t offset) const {
  const auto found = std::ranges::upper_bound(extents_, offset, {}, &Range::end);
  return found != extents_.end() && found->begin <= offset ? found : extents_.end();
}

/// Calls `action(extent, offset in the extent, offset in the range, size)`.
template <class Action>
Result<> Content::for_each_piece(Range range, const Action& action) const {
  for (std::uint64_t at = range.begin; at < range.end();) {
    const auto extent = extent_at(at);
    if (extent == extents_.end()) return fail(ErrorCode::local_failure, "byte {} has no place", at);
    const std::uint64_t size = std::min(range.end(), extent->end()) - at;
    if (auto done = action(*extent, at - extent->begin, at - range.begin, size); !done) return done;
    at += size;
  }
  return {};
}

Bits Content::chunks_in(const Manifest& manifest) const {
  Bits chunks(manifest.chunks.size());
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    chunks[i] = extent_at(manifest.chunks[i].begin) != extents_.end();
  }
  return chunks;
}

Result<> Content::read(std::uint64_t begin, std::span<char> into) const {
  return for_each_piece({begin, into.size()},
                        [&](const Extent& extent, std::uint64_t there, std::size_t here,
                            std::size_t size) -> Result<> {
                          if (extent.file)
                            return extent.file->read(extent.offset + there,
                                                     into.subspan(here, size));
                          std::copy_n(extent.memory.get() + there, size, &into[here]);
                          return {};
                        });
}

Result<> Content::write(std::uint64_t begin, std::string_view bytes) const {
  return for_each_piece({begin, bytes.size()},
                        [&](const Extent& extent, std::uint64_t there, std::size_t here,
                            std::size_t size) -> Result<> {
                          if (extent.file)
                            return extent.file->write(extent.offset + there,
                                                      bytes.substr(here, size));
                          bytes.copy(extent.memory.get() + there, size, here);
                          return {};
                        });
}

Result<> Content::read_checked(const Manifest& manifest, const Manifest::Chunk& chunk,
                               std::span<char> into) const {
  if (auto done = read(chunk.begin, into); !done) return done;
  const auto& file = extent_at(chunk.begin)->file;
  // A stamp vouches for a file at much less cost than a hash.
  if ((file && file->stamp) || chunk.matches({into.data(), into.size()})) return {};
  if (file) return changed_while_served(file->path);
  const auto tensor = std::ranges::find_if(manifest.tensors, [&](const Range& it) {
    return it.begin <= chunk.begin && chunk.begin < it.end();
  });
  return fail(ErrorCode::local_failure, "the model changed while it was served, in or after '{}'",
              tensor == manifest.tensors.end() ? "" : printable(tensor->description.name, 200));
}

}  // namespace hivekad::models
