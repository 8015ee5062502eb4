#include <filesystem>
#include <fstream>

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <hivekad/models.hpp>

#include "beside.hpp"
#include "core/crypto.hpp"
#include "features.hpp"

namespace hivekad::bench {
namespace {

namespace fs = std::filesystem;

bool hash_files(const fs::path& folder) {
  for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
    const auto size = static_cast<std::streamsize>(file.file_size());
    const auto bytes = std::make_unique_for_overwrite<char[]>(size);
    if (!std::ifstream(file.path()).read(bytes.get(), size)) return false;
    benchmark::DoNotOptimize(sha256({bytes.get(), bytes.get() + size}));
  }
  return true;
}

void time_model(std::string_view what, Node& holder, Node& fetcher, const fs::path& folder) {
  const SigningKey owner = SigningKey::generate();
  const auto serve = [&] {
    return ServedModel::start(holder, folder, {.name = new_name(), .sign = owner}).value();
  };
  beside(
      fmt::format("Beginning to serve {}", what), [&] { return serve().info().file_bytes > 0; },
      "their SHA-256", [&] { return hash_files(folder); });

  const ServedModel served = serve();
  const fs::path output = folder.parent_path() / "output";
  const auto fetch = [&] {
    return fetch_model(fetcher, served.info().name, output, {.share = false}) &&
           fs::remove_all(output) > 1;
  };
  const auto copy = [&] {
    fs::copy(folder, output);
    return hash_files(folder) && fs::remove_all(output) > 1;
  };
  beside(fmt::format("Fetching {}", what), fetch, "their SHA-256 and a local copy, not synced",
         copy);
}

}  // namespace

void time_models(Node& holder, Node& fetcher) {
  const fs::path work = fs::temp_directory_path() / ("hivekad-" + holder.peer_id().to_string());
  const auto folder_of = [&](std::size_t files, std::size_t size) {
    const fs::path folder = work / new_name();
    fs::create_directories(folder);
    const std::string bytes = random_bytes(files * size);
    for (std::size_t i = 0; i < files; ++i) {
      std::ofstream(folder / fmt::format("{}.bin", i))
          << std::string_view(bytes).substr(i * size, size);
    }
    return folder;
  };
  time_model("200 MB in one file", holder, fetcher, folder_of(1, 200 * kMegabyte));
  time_model("1,000 small files", holder, fetcher, folder_of(1000, 2000));
  fs::remove_all(work);
}

}  // namespace hivekad::bench
