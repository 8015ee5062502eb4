#include <algorithm>
#include <cmath>
#include <set>
#include <thread>
#include <utility>

#include <hivekad/errors.hpp>
#include <hivekad/files.hpp>
#include <hivekad/job_file.hpp>
#include <hivekad/key_files.hpp>
#include <hivekad/value.hpp>

#include "service/shapes.hpp"

namespace hivekad {
namespace {

using namespace std::chrono_literals;
using service::quote;

constexpr std::size_t kLargestFile = 16 << 20;
/// Shared folders give no notice of a new file.
constexpr Duration kBetweenLooks = 50ms;

template <class T>
Result<> read_member(const Value& value, T& target, std::string_view kind) {
  const T* content = value.get_if<T>();
  if (content == nullptr) return fail(ErrorCode::invalid_argument, "it must be {}", kind);
  target = *content;
  return {};
}

/// JSON has one kind of number, and some writers spell 2 as 2.0.
Result<> read_count(const Value& value, std::int64_t& target) {
  const auto* number = value.get_if<double>();
  if (number == nullptr || std::trunc(*number) != *number || std::abs(*number) > 0x1p53) {
    return read_member(value, target, "a whole number");
  }
  target = static_cast<std::int64_t>(*number);
  return {};
}

Result<> read_seconds(const Value& value, Duration& target) {
  const auto* whole = value.get_if<std::int64_t>();
  const auto* fraction = value.get_if<double>();
  const double seconds = whole ? static_cast<double>(*whole) : fraction ? *fraction : NAN;
  if (!(seconds >= 0)) return fail(ErrorCode::invalid_argument, "it must be a number of seconds");
  target = std::chrono::round<Duration>(
      std::chrono::duration<double>(std::min(seconds, to_seconds(kForever))));
  return {};
}

Result<> read_seeds(const Value& value, std::vector<std::string>& seeds) {
  List list;
  Result<> outcome = read_member(value, list, "a list of addresses");
  for (std::size_t i = 0; outcome && i < list.size(); ++i) {
    outcome = read_member(list[i], seeds.emplace_back(), "a list of addresses");
  }
  return outcome;
}

Result<> read_member(const std::string& name, const Value& value, JobFile& job) {
  if (name == "name") return read_member(value, job.registry.name, "text");
  if (name == "dispatchers") return read_count(value, job.registry.dispatchers);
  if (name == "workers") return read_count(value, job.registry.workers);
  if (name == "ttl") return read_seconds(value, job.registry.ttl);
  if (name == "seeds") return read_seeds(value, job.seeds);
  if (name == "swarm_key") return read_member(value, job.swarm_key, "text");
  if (name == "timeout") return read_seconds(value, job.timeout);
  if (name == "fields") return read_member(value, job.fields, "an object");
  // A misspelt swarm key would otherwise mean an open swarm.
  return fail(ErrorCode::invalid_argument,
              "a job file has no such member; the application's own go in \"fields\"");
}

Result<JobFile> parse(std::string_view text) {
  const auto document = Value::parse(text);
  if (!document) return document.error();
  const auto* members = document->get_if<Map>();
  if (members == nullptr) return fail(ErrorCode::invalid_argument, "it must be a JSON object");
  JobFile job;
  std::set<std::string> seen;
  for (const auto& [key, value] : *members) {
    const auto* name = key.get_if<std::string>();
    if (name == nullptr) return fail(ErrorCode::invalid_argument, "a member's name must be text");
    if (!seen.insert(*name).second) {
      return fail(ErrorCode::invalid_argument, "{} is there twice", quote(*name));
    }
    if (value.is_none()) continue;
    if (const auto read = read_member(*name, value, job); !read) {
      return read.error().within(quote(*name));
    }
  }
  if (const auto sound = check(job.registry); !sound) return sound.error();
  if (!job.swarm_key.empty()) {
    if (const auto key = check_swarm_key(job.swarm_key); !key)
      return key.error().within("'swarm_key'");
  }
  return job;
}

Error in_file(const std::filesystem::path& path, const Error& error) {
  return Error{ErrorCode::invalid_argument, error.message}.within("job file " +
                                                                  quote(path.string()));
}

}  // namespace

Result<> write_job_file(const std::filesystem::path& path, const JobFile& job) {
  const Map members = {{"name", job.registry.name},
                       {"dispatchers", job.registry.dispatchers},
                       {"workers", job.registry.workers},
                       {"ttl", to_seconds(job.registry.ttl)},
                       {"seeds", List(job.seeds.begin(), job.seeds.end())},
                       {"swarm_key", job.swarm_key},
                       {"timeout", to_seconds(job.timeout)},
                       {"fields", job.fields}};
  std::string text;
  for (const auto& [name, value] : members) {
    const std::string json = to_json(value);
    if (const auto back = Value::parse(json); !back || *back != value) {
      return in_file(
          path, fail(ErrorCode::invalid_argument, "JSON cannot hold all of {}", name.to_literal()));
    }
    text += fmt::format("{}\n  {}: {}", text.empty() ? "{" : ",", to_json(name), json);
  }
  text += "\n}\n";
  if (const auto back = parse(text); !back) return in_file(path, back.error());
  return write_file(path, text, {.mode = 0600});
}

Result<JobFile> read_job_file(const std::filesystem::path& path, const WaitOptions& options) {
  const auto deadline = deadline_after(std::chrono::steady_clock::now(), options.timeout);
  while (true) {
    const auto text = read_file(path, kLargestFile);
    if (text) {
      auto job = parse(*text);
      return job ? std::move(job) : in_file(path, job.error());
    }
    if (text.error().code != ErrorCode::not_found) return text.error();
    const Duration left = deadline - std::chrono::steady_clock::now();
    if (left <= Duration::zero()) {
      return fail(ErrorCode::timed_out, "timed out after {:g} s waiting for the job file {}",
                  to_seconds(options.timeout), quote(path.string()));
    }
    if (options.stop.stop_requested()) return call_cancelled();
    std::this_thread::sleep_for(std::min(left, kBetweenLooks));
  }
}

}  // namespace hivekad
