#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include <hivekad/registry.hpp>

namespace hivekad {

/// Everything that a process needs to join a job's Registry, to be passed through a shared folder.
struct JobFile {
  RegistryOptions registry;
  /// For NodeOptions::initial_peers.
  std::vector<std::string> seeds;
  /// For NodeOptions::swarm_key: the content of the key file, or nothing for an open swarm.
  std::string swarm_key;
  /// The timeout for members to use in their waits.
  Duration timeout = std::chrono::minutes(5);
  /// The application's own data, which must be representable as JSON.
  Map fields;
};

/// Writes JSON that only its owner can read. The file appears whole or not at all.
Result<> write_job_file(const std::filesystem::path& path, const JobFile& job);

/// Waits for the file to appear. An invalid file fails at once, with `invalid_argument`.
Result<JobFile> read_job_file(const std::filesystem::path& path, const WaitOptions& options = {});

}  // namespace hivekad
