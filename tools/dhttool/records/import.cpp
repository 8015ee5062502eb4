// The import command.

#include <algorithm>
#include <cerrno>
#include <cstring>

#include <hivekad/data_dir.hpp>
#include <hivekad/errors.hpp>
#include <hivekad/storage.hpp>
#include <hivekad/text.hpp>

#include "common/console.hpp"
#include "dhttool/commands.hpp"
#include "dhttool/records/backup_file.hpp"
#include "dhttool/records/batch_writer.hpp"
#include "dhttool/swarm.hpp"

namespace hivekad::tools {
namespace {

/// What became of the records so far.
struct Tally {
  std::uint64_t imported = 0;
  std::uint64_t expired = 0;
  std::uint64_t superseded = 0;
  std::uint64_t refused = 0;
  std::string first_refusal;

  void add(const Id& key, const Receipt& receipt) {
    if (receipt.verdict == Verdict::stored) {
      ++imported;
    } else if (receipt.verdict == Verdict::expired) {
      ++expired;
    } else if (receipt.verdict == Verdict::superseded || receipt.verdict == Verdict::conflict) {
      ++superseded;
    } else if (++refused == 1) {
      first_refusal = fmt::format("key id {}: {}", key.hex(), receipt.detail);
    }
  }

  std::string summary() const {
    std::string text = "imported " + count_of(imported, "record");
    if (expired > 0) text += fmt::format("; {} had expired", expired);
    if (superseded > 0) text += fmt::format("; {} lost to later values", superseded);
    return text;
  }
};

Result<> put_in_store(Store& store, std::vector<Record> records, Tally& tally) {
  std::vector<Id> keys;
  keys.reserve(records.size());
  for (const Record& record : records) keys.push_back(record.key);
  const auto receipts = restore(store, std::move(records), unix_now());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const Receipt& receipt = receipts[i];
    if (receipt.verdict == Verdict::failed) return Error{ErrorCode::local_failure, receipt.detail};
    tally.add(keys[i], receipt);
  }
  return {};
}

Result<> put_in_swarm(Node& node, const std::vector<Record>& records, Duration timeout,
                      Tally& tally) {
  const auto results = node.restore(records, {timeout});
  Result<> outcome;
  for (std::size_t i = 0; i < records.size(); ++i) {
    const StoreResult& result = results[i];
    if (!result && result.error->code != ErrorCode::refused) {
      outcome = *result.error;
      continue;
    }
    Receipt receipt;
    if (!result) {
      receipt = {Verdict::unexplained, result.error->message};
      // A later value or the clock explains any other holder's refusal.
      for (const Refusal& refusal : result.refusals) {
        receipt.verdict = std::min(receipt.verdict, refusal.verdict);
      }
    }
    tally.add(records[i].key, receipt);
  }
  return outcome;
}

struct ImportRecords {
  using Put = std::function<Result<>(std::vector<Record>)>;

  std::filesystem::path file;
  std::filesystem::path data_dir;
  bool check_only = false;
  Swarm swarm;
  Tally tally;

  Options options() {
    const Options own = {
        {"FILE", "", "What export wrote; - is standard input", into(file, parse_path)},
        {"--data-dir", "DIR", "Import into this stopped node's folder, not into a swarm",
         into(data_dir, parse_path)},
        {"--check", "", "Only read the file through, and say whether it is whole",
         into(check_only, parse_bool)}};
    return concat({own, swarm.options()});
  }

  Result<> run(Report& report) {
    if (!check_only && data_dir.empty() && !swarm.settings()) {
      return fail(ErrorCode::invalid_argument,
                  "say where to import: give --data-dir DIR or --peer ADDR, or set HIVEKAD_PEERS");
    }
    if (!data_dir.empty() && swarm.has_peer_flag()) {
      return fail(ErrorCode::invalid_argument, "give --data-dir or --peer, not both");
    }
    const auto close = [](std::FILE* opened) { std::fclose(opened); };
    const std::unique_ptr<std::FILE, decltype(close)> input(
        file == "-" ? stdin : std::fopen(file.c_str(), "rb"), close);
    if (!input) return unreadable({ErrorCode::invalid_argument, std::strerror(errno)});
    BackupReader reader(input.get());
    if (const auto begun = reader.begin(); !begun) return unreadable(begun.error());
    return check_only ? check(reader, report) : restore(reader, report);
  }

  Result<> check(BackupReader& reader, Report& report) const {
    std::uint64_t count = 0;
    std::uint64_t live = 0;
    auto whole = for_each_block(reader, [&, now = unix_now()](const std::vector<Record>& records) {
      count += records.size();
      for (const Record& record : records) live += record.expiration > now ? 1 : 0;
      return Result<>();
    });
    report.add({{"records", count}, {"live", live}});
    if (whole && !report.is_json()) {
      print_line(fmt::format("whole: {}, {} still live", count_of(count, "record"), live));
    }
    return whole;
  }

  Result<> restore(BackupReader& reader, Report& report) {
    const auto outcome = data_dir.empty() ? into_swarm(reader) : into_folder(reader);
    report.add({{"imported", tally.imported},
                {"expired", tally.expired},
                {"superseded", tally.superseded},
                {"refused", tally.refused}});
    if (!outcome) {
      if (tally.imported == 0) return outcome;
      return fail(outcome.error().code, "{}; until then, {}", outcome.error().message,
                  tally.summary());
    }
    if (!report.is_json()) print_line(tally.summary());
    if (tally.refused == 0) return {};
    return fail(ErrorCode::refused, "{} refused, the first under {}",
                count_of(tally.refused, "record"), tally.first_refusal);
  }

  Result<> into_folder(BackupReader& reader) {
    StoreOptions options = StoreOptions::unbounded();
    options.sync = true;
    const auto store = open_disk_store(records_folder(data_dir), options);
    if (!store) return store.error();
    BatchWriter writer([&](std::vector<Record> records) {
      return put_in_store(**store, std::move(records), tally);
    });
    const auto read = for_each_block(reader, std::bind_front(&BatchWriter::add, &writer));
    // Also after damage, since the blocks before it are to be imported.
    const auto written = writer.finish();
    return written ? read : written;
  }

  Result<> into_swarm(BackupReader& reader) {
    auto node = swarm.join();
    if (!node) return node.error();
    return for_each_block(reader, [&](const std::vector<Record>& records) {
      return put_in_swarm(*node, records, swarm.timeout(), tally);
    });
  }

  Result<> for_each_block(BackupReader& reader, const Put& put) const {
    for (;;) {
      auto records = reader.next();
      if (!records) return unreadable(records.error());
      if (!*records) return {};
      if (auto taken = put(std::move(**records)); !taken) return taken;
    }
  }

  Error unreadable(const Error& why) const {
    return why.within("cannot read " + (file == "-" ? "standard input" : printable(file.string())));
  }
};

}  // namespace

Command import_command(Report& report) {
  return command_of<ImportRecords>("import", "Put a backup's records into a swarm or a data folder",
                                   R"(  dhttool import records.backup --peer 127.0.0.1:4001
  dhttool import records.backup --data-dir state
  zcat records.backup.gz | dhttool import - --check)",
                                   report);
}

}  // namespace hivekad::tools
