#include "models/output/filling.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include <hivekad/errors.hpp>

#include "core/crypto.hpp"

namespace hivekad::models {

Filling::Filling(std::shared_ptr<const Manifest> manifest, Content content,
                 const FetchOptions& options)
    : manifest_(std::move(manifest)),
      content_(std::move(content)),
      options_(&options),
      owned_(manifest_->chunks.size()) {
  const Bits placed = content_.chunks_in(*manifest_);
  for (std::size_t i = placed.find_first(); i != Bits::npos; i = placed.find_next(i)) {
    by_hash_.push_back(&manifest_->chunks[i]);
    total_bytes_ += manifest_->chunks[i].size;
  }
  std::ranges::sort(by_hash_, {}, &Manifest::Chunk::hash);
}

void Filling::report(std::uint64_t more) const {
  if (options_->progress) options_->progress(owned_bytes_ + more, total_bytes_);
}

void Filling::trust(const Range& range) {
  for (const Manifest::Chunk& chunk : chunks_in(range)) own(chunk);
}

void Filling::trust_all() {
  for (const Manifest::Chunk* chunk : by_hash_) own(*chunk);
}

Result<> Filling::check(const Range& range) {
  std::string bytes;
  for (const Manifest::Chunk& chunk : chunks_in(range)) {
    if (options_->stop.stop_requested()) return call_cancelled();
    bytes.resize(chunk.size);
    if (content_.read(chunk.begin, bytes) && chunk.matches(bytes)) own(chunk);
    report();
  }
  return {};
}

Result<> Filling::reuse(const Content& old, const std::vector<std::size_t>& lengths) {
  std::string bytes;
  std::uint64_t begin = 0;
  for (const std::size_t length : lengths) {
    if (options_->stop.stop_requested()) return call_cancelled();
    bytes.resize(length);
    if (is_complete() || !old.read(std::exchange(begin, begin + length), bytes)) continue;
    for (const Manifest::Chunk* chunk :
         std::ranges::equal_range(by_hash_, sha256(bytes), {}, &Manifest::Chunk::hash)) {
      if (chunk->size != length) continue;
      if (owned_.test(chunk - manifest_->chunks.data())) continue;
      if (auto written = content_.write(chunk->begin, bytes); !written) return written;
      own(*chunk);
    }
    report();
  }
  return {};
}

/// Those that begin in it.
std::span<const Manifest::Chunk> Filling::chunks_in(const Range& range) const {
  const auto& all = manifest_->chunks;
  return {std::ranges::lower_bound(all, range.begin, {}, &Range::begin),
          std::ranges::lower_bound(all, range.end(), {}, &Range::begin)};
}

void Filling::own(const Manifest::Chunk& chunk) {
  if (!owned_.test_set(&chunk - manifest_->chunks.data())) owned_bytes_ += chunk.size;
}

}  // namespace hivekad::models
