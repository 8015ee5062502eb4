#include "dhttool/arguments.hpp"

#include <utility>

#include <hivekad/errors.hpp>
#include <hivekad/item.hpp>
#include <hivekad/text.hpp>

#include "common/console.hpp"
#include "common/files.hpp"

namespace hivekad::tools {
namespace {

/// Far above what any holder takes, and stops an endless stream from filling the memory.
constexpr std::size_t kMaxFileBytes = std::size_t{64} << 20;

Result<Form> parse_form(std::string_view text, const std::vector<std::string_view>& names) {
  const auto index = parse_choice(text, names);
  if (!index) return index.error();
  return static_cast<Form>(*index);
}

Result<Form> parse_value_form(std::string_view text) {
  return parse_form(text, {"text", "literal", "hex", "file"});
}

Result<Form> parse_key_form(std::string_view text) {
  return parse_form(text, {"text", "literal", "hex", "file", "schema", "id"});
}

Result<Value> read_file(const std::string& text) {
  static bool input_is_spent = false;
  if (text == "-" && std::exchange(input_is_spent, true)) {
    return fail(ErrorCode::invalid_argument, "only one argument can come from standard input");
  }
  const auto path = parse_path(text);
  if (!path) return path.error();
  auto content = read_input(*path, kMaxFileBytes);
  if (!content) return content.error();
  return Bytes(std::move(*content));
}

/// For the forms that any argument can have.
Result<Value> read_value(const std::string& text, Form form) {
  if (form == Form::literal) return Value::parse(text);
  if (form == Form::file) return read_file(text);
  if (form == Form::hex) {
    auto bytes = Bytes::from_hex(text);
    if (!bytes) return bytes.error();
    return std::move(*bytes);
  }
  if (!is_utf8(text)) {
    return fail(ErrorCode::invalid_argument, "{} is not UTF-8 (give bytes as hex or as a file)",
                in_quotes(text));
  }
  return text;
}

}  // namespace

Options SchemaArguments::options() {
  return {
      {"--device", "DEVICE", "For a schema hash: where the tensors are, such as cuda:0 (cpu)",
       into(options_.device, any_text)},
      {"--requires-grad", "", "For a schema hash: the tensors take gradients",
       into(options_.requires_grad, parse_bool)},
      {"--variant", "NAME", "For a schema hash: which of a folder's weights, such as fp16",
       into(options_.variant, any_text)},
  };
}

Result<std::vector<TensorDescription>> SchemaArguments::read(
    const std::filesystem::path& file) const {
  return read_schema(file, options_,
                     [](std::string_view notice) { print_notice("dhttool", notice); });
}

Result<Bytes> SchemaArguments::hash(const std::vector<std::filesystem::path>& files) const {
  std::vector<TensorDescription> tensors;
  for (const auto& file : files) {
    const auto described = read(file);
    if (!described) return described.error();
    tensors.insert(tensors.end(), described->begin(), described->end());
  }
  return schema_hash(tensors);
}

Options KeyArgument::options() {
  const Options own = {
      {"KEY", "", "Text, unless --key-as says otherwise", into(text_, any_text)},
      {"--key-as", "FORM", "text, literal, hex, file, schema or id", into(form_, parse_key_form)},
  };
  return concat({own, schema_.options()});
}

Result<Id> KeyArgument::read() const {
  if (schema_.any_given() && form_ != Form::schema) {
    return fail(ErrorCode::invalid_argument,
                "--device, --requires-grad and --variant need --key-as schema");
  }
  const auto id = read_id();
  return id ? id : id.error().within("KEY");
}

Result<Id> KeyArgument::read_id() const {
  if (form_ == Form::id) return Id::from_hex(text_);
  if (form_ == Form::schema) {
    const auto path = parse_path(text_);
    if (!path) return path.error();
    const auto hash = schema_.hash({*path});
    if (!hash) return hash.error();
    return Id::of(*hash);
  }
  const auto key = read_value(text_, form_);
  if (!key) return key.error();
  return Id::of(*key);
}

Options SubkeyArgument::options(std::string help) {
  return {
      {"--subkey", "SUBKEY", std::move(help), into(text_, any_text)},
      {"--subkey-as", "FORM", "text, literal, hex or file", into(form_, parse_value_form)},
  };
}

Result<Value> SubkeyArgument::read() const {
  if (!text_ && form_) return fail(ErrorCode::invalid_argument, "--subkey-as needs --subkey");
  if (!text_) return Value();
  auto subkey = read_value(*text_, form_.value_or(Form::text));
  if (!subkey) return subkey.error().within("--subkey");
  if (subkey->is_none()) {
    return fail(ErrorCode::invalid_argument,
                "--subkey: None marks a plain value, and is no subkey");
  }
  if (const auto sound = check_subkey(*subkey); !sound) return sound.error().within("--subkey");
  return subkey;
}

Options ValueArgument::options() {
  return {{"VALUE", "", "Text, unless --value-as says otherwise", into(text_, any_text)},
          form_option(form_)};
}

Option ValueArgument::form_option(Form& form) {
  return {"--value-as", "FORM", "text, literal, hex or file", into(form, parse_value_form)};
}

Result<Value> ValueArgument::read(const std::string& text, Form form) {
  auto value = read_value(text, form);
  if (!value) return value.error().within("VALUE");
  return value;
}

Option job_option(std::string& job) {
  return {.name = "--job",
          .value_name = "JOB",
          .help = "Keeps this job's names apart from those of others",
          .set = into(job, any_text),
          .environment = "HIVEKAD_JOB"};
}

}  // namespace hivekad::tools
