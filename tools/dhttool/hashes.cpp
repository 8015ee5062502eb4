// The offline commands: id and schema.

#include "common/console.hpp"
#include "dhttool/arguments.hpp"
#include "dhttool/commands.hpp"

namespace hivekad::tools {
namespace {

struct PrintId {
  KeyArgument key;

  Options options() { return key.options(); }

  Result<> run(Report& report) const {
    const auto id = key.read();
    if (!id) return id.error();
    report.add({{"key_id", id->hex()}});
    if (!report.is_json()) print_line(id->hex());
    return {};
  }
};

struct PrintSchemaHash {
  std::vector<std::filesystem::path> files;
  SchemaArguments schema;

  Options options() {
    const Option file = {.name = "FILE",
                         .help = "Safetensors, a model's index or folder, .npy, or a JSON list",
                         .set = onto(files, parse_path),
                         .repeatable = true};
    return concat({{file}, schema.options()});
  }

  Result<> run(Report& report) const {
    const auto hash = schema.hash(files);
    if (!hash) return hash.error();
    report.add({{"schema_hash", hash->hex()}, {"key_id", Id::of(*hash).hex()}});
    if (!report.is_json()) print_line(hash->hex());
    return {};
  }
};

}  // namespace

Command id_command(Report& report) {
  return command_of<PrintId>("id", "Print a key's id, offline",
                             R"x(  dhttool id greeting
  dhttool id --key-as literal "('run', 7)"
  dhttool id --key-as schema model.safetensors)x",
                             report);
}

Command schema_command(Report& report) {
  return command_of<PrintSchemaHash>("schema", "Print the schema hash of tensor files, offline",
                                     R"(  dhttool schema model.safetensors
  dhttool schema my-pipeline --variant fp16
  dhttool schema weight.npy bias.npy --device cuda:0 --requires-grad)",
                                     report);
}

}  // namespace hivekad::tools
