#include "values.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>
#include <variant>

#include <hivekad/errors.hpp>

#include "value_size.hpp"

namespace hivekad::python {
namespace {

/// The default bound of a stream's messages, and 2 GB of Values.
constexpr std::uint64_t kMaxBytes = std::uint64_t{4} << 30;
constexpr std::uint64_t kMaxItems = 48 << 20;

[[noreturn]] void refuse(const std::string& message) {
  raise_error(to_string(ErrorCode::invalid_argument), message);
}

[[gnu::noinline]] Value convert(nb::handle object, std::size_t depth);

/// Gives `take` the number as whichever type of 64 bits holds it.
auto with_integer(PyObject* object, const auto& take) {
  int overflow = 0;
  const std::int64_t number = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow == 0) return take(number);
  const std::uint64_t large = PyLong_AsUnsignedLongLong(object);
  if (PyErr_Occurred() == nullptr) return take(large);
  PyErr_Clear();
  refuse("msgpack holds only integers from -2**63 to 2**64 - 1");
}

template <class Sequence>
[[gnu::flatten]] Value sequence_value(nb::handle object, std::size_t depth) {
  Sequence items;
  reserve_items(items, nb::len(object));
  const nb::object iterator = checked(PyObject_GetIter(object.ptr()));
  while (const nb::object item = nb::steal(PyIter_Next(iterator.ptr()))) {
    // Long sequences are mostly of numbers, for which moving a Value would be most of the work.
    if (PyFloat_CheckExact(item.ptr())) {
      items.emplace_back(PyFloat_AsDouble(item.ptr()));
    } else if (PyLong_CheckExact(item.ptr())) {
      with_integer(item.ptr(), [&](auto number) { items.emplace_back(number); });
    } else {
      items.push_back(convert(item, depth + 1));
    }
  }
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  return Value(std::move(items));
}

Value map_value(nb::handle object, std::size_t depth) {
  Map map;
  map.reserve(nb::len(object));
  const auto add_entry = [&](const nb::object& key, const nb::object& value) {
    Value converted = convert(key, depth + 1);
    map.emplace_back(std::move(converted), convert(value, depth + 1));
  };
  if (PyDict_CheckExact(object.ptr())) {
    for (const auto [key, value] : nb::borrow<nb::dict>(object)) {
      add_entry(nb::borrow(key), nb::borrow(value));
    }
  } else {
    // An OrderedDict keeps its order apart from the dict that it is.
    for (const nb::handle entry : checked(PyMapping_Items(object.ptr())))
      add_entry(entry[0], entry[1]);
  }
  return map;
}

/// By name, so that msgpack's own class counts too.
bool is_ext_type(nb::handle tuple) {
  return !PyTuple_CheckExact(tuple.ptr()) &&
         to_text(tuple.type().attr("__name__"), "a type's name") == "ExtType";
}

Value extension_value(nb::handle object) {
  const std::int64_t code = to_integer(object[0], "an ExtType's code");
  if (!std::in_range<std::int8_t>(code)) refuse("an ExtType's code must be from -128 to 127");
  return Extension{static_cast<std::int8_t>(code), Bytes(to_bytes(object[1], "an ExtType's data"))};
}

Value convert(nb::handle object, std::size_t depth) {
  PyObject* raw = object.ptr();
  if (object.is_none()) return {};
  if (PyBool_Check(raw)) return raw == Py_True;
  if (PyLong_Check(raw)) return with_integer(raw, [](auto number) { return Value(number); });
  if (PyUnicode_Check(raw)) return to_text(object, "text");
  if (PyBytes_Check(raw) || PyByteArray_Check(raw) || PyMemoryView_Check(raw)) {
    return Bytes(to_bytes(object, "bytes"));
  }
  if (PyFloat_Check(raw)) return PyFloat_AsDouble(raw);
  if (!PyList_Check(raw) && !PyDict_Check(raw) && !PyTuple_Check(raw)) {
    const nb::object plain = call_package("_values", "plain_value", object);
    if (!plain.is_none()) return convert(plain, depth);
    wrong_type("a value", "None, a bool, int, float, str, bytes, PeerID, list, tuple or dict",
               object);
  }
  if (depth == Value::kMaxDepth) {
    refuse(fmt::format("the value nests more than {} deep, or contains itself", Value::kMaxDepth));
  }
  if (PyList_Check(raw)) return sequence_value<List>(object, depth);
  if (PyDict_Check(raw)) return map_value(object, depth);
  return is_ext_type(object) ? extension_value(object) : sequence_value<Tuple>(object, depth);
}

[[gnu::flatten]] nb::object list_of_values(const std::vector<Value>& items,
                                           nb::object (*make)(const Value&)) {
  return list_of(items, [make](const Value& item) {
    // Long lists are mostly of floats, for which the call would be most of the work.
    const auto* number = item.get_if<double>();
    return number != nullptr ? checked(PyFloat_FromDouble(*number)) : make(item);
  });
}

nb::object tuple_of(const std::vector<Value>& items, nb::object (*make)(const Value&)) {
  return checked(PyList_AsTuple(list_of_values(items, make).ptr()));
}

struct Builder {
  nb::object operator()(std::nullptr_t) const { return nb::none(); }
  nb::object operator()(bool flag) const { return nb::bool_(flag); }
  nb::object operator()(std::int64_t number) const { return nb::int_(number); }
  nb::object operator()(std::uint64_t number) const { return nb::int_(number); }
  nb::object operator()(double number) const { return nb::float_(number); }
  nb::object operator()(const std::string& text) const { return text_of(text); }
  nb::object operator()(const Bytes& bytes) const { return bytes_of(bytes.str()); }
  nb::object operator()(const List& list) const { return list_of_values(list, to_python); }
  nb::object operator()(const Tuple& tuple) const { return tuple_of(tuple, to_python); }
  nb::object operator()(const Map& map) const {
    nb::dict dict;
    for (const auto& [key, value] : map) dict[to_python_key(key)] = to_python(value);
    return dict;
  }
  nb::object operator()(const Extension& extension) const {
    return named("ExtType", int{extension.type}, bytes_of(extension.data.str()));
  }
};

nb::object exception_of(std::string_view code, std::string_view message) {
  return call_package("_errors", "error_of", text_of(code), text_of(message));
}

}  // namespace

nb::object checked(PyObject* object) {
  if (object == nullptr) throw nb::python_error();
  return nb::steal(object);
}

nb::object named_tuple(nb::handle type, const nb::tuple& fields) {
  static const auto new_tuple = reinterpret_cast<newfunc>(PyType_GetSlot(&PyTuple_Type, Py_tp_new));
  return checked(new_tuple(reinterpret_cast<PyTypeObject*>(type.ptr()),
                           nb::make_tuple(fields).ptr(), nullptr));
}

nb::object package(const char* module, const char* name) {
  const nb::str full_name((std::string("hivekad.") + module).c_str());
  // Not an import, which takes locks. The package has imported all its modules.
  PyObject* found = PyImport_GetModule(full_name.ptr());
  return checked(found != nullptr ? found : PyImport_Import(full_name.ptr())).attr(name);
}

Result<Value> to_value(nb::handle object, std::uint64_t max_bytes, std::string_view bound) {
  const auto [bytes, items] = measure(object, {max_bytes, kMaxItems});
  if (bytes > max_bytes) {
    return fail(ErrorCode::refused, "a value of {} bytes or more is over {}, {}", bytes, bound,
                max_bytes);
  }
  if (items > kMaxItems) {
    return fail(ErrorCode::refused, "a value of over {} items is too large to convert", kMaxItems);
  }
  return convert(object, 0);
}

Value to_value(nb::handle object) {
  return to_value(object, kMaxBytes, "the size of the largest message").value();
}

Id to_key_id(nb::handle key) {
  const bool is_subclass = PyBytes_Check(key.ptr()) && !PyBytes_CheckExact(key.ptr());
  if (is_subclass && nb::isinstance(key, package("_values", "KeyId"))) {
    return Id::from_bytes(to_bytes(key, "a key's id")).value();
  }
  return Id::of(to_value(key));
}

nb::object to_python(const Value& value) {
  return std::visit(Builder(), value.data());
}

nb::object to_python_key(const Value& value) {
  if (const auto* list = value.get_if<List>()) return tuple_of(*list, to_python_key);
  if (const auto* tuple = value.get_if<Tuple>()) return tuple_of(*tuple, to_python_key);
  return value.get_if<Map>() != nullptr ? bytes_of(value.to_msgpack()) : to_python(value);
}

// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage): the sizes are passed
nb::object text_of(std::string_view text) {
  return checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

nb::object bytes_of(std::string_view bytes) {
  return checked(PyBytes_FromStringAndSize(bytes.data(), std::ssize(bytes)));
}
// NOLINTEND(bugprone-suspicious-stringview-data-usage)

nb::object texts_of(const std::vector<std::string>& texts) {
  return list_of(texts, text_of);
}

nb::object peer_of(const PeerId& peer) {
  return call_package("_peer_id", "PeerID", bytes_of(peer.bytes()));
}

nb::object exception_of(const Error& error) {
  return exception_of(to_string(error.code), error.message);
}

void raise_error(std::string_view code, std::string_view message) {
  const nb::object exception = exception_of(code, message);
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
  throw nb::python_error();
}

void wrong_type(const char* name, const char* wanted, nb::handle object) {
  PyErr_Format(PyExc_TypeError, "%s must be %s, not %U", name, wanted,
               nb::getattr(object.type(), "__name__").ptr());
  throw nb::python_error();
}

bool to_flag(nb::handle object) {
  return static_cast<bool>(nb::bool_(object));
}

std::int64_t to_integer(nb::handle object, const char* name) {
  if (PyIndex_Check(object.ptr()) == 0) wrong_type(name, "an integer", object);
  int overflow = 0;
  const nb::object index = checked(PyNumber_Index(object.ptr()));
  const std::int64_t number = PyLong_AsLongLongAndOverflow(index.ptr(), &overflow);
  if (overflow != 0) refuse(fmt::format("{} does not fit in 64 bits", name));
  return number;
}

std::uint64_t to_count(nb::handle object, const char* name) {
  const std::int64_t number = to_integer(object, name);
  if (number < 0) refuse(fmt::format("{} must not be negative, and is {}", name, number));
  return static_cast<std::uint64_t>(number);
}

double to_real(nb::handle object, const char* name) {
  const double number = PyFloat_AsDouble(object.ptr());
  if (number != -1 || PyErr_Occurred() == nullptr) return number;
  if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw nb::python_error();
  PyErr_Clear();
  wrong_type(name, "a number", object);
}

Duration to_duration(nb::handle object, const char* name) {
  const double seconds = to_real(object, name);
  if (std::isnan(seconds)) refuse(fmt::format("{} must be a number of seconds, not nan", name));
  // Twice, so that too long a time to live is still refused rather than shortened.
  const double most = 2 * to_seconds(kForever);
  return std::chrono::round<Duration>(
      std::chrono::duration<double>(std::clamp(seconds, -most, most)));
}

Duration to_timeout(nb::handle object) {
  return object.is_none() ? kForever : std::clamp(to_duration(object, "timeout"), {}, kForever);
}

std::string to_text(nb::handle object, const char* name) {
  if (!PyUnicode_Check(object.ptr())) wrong_type(name, "a str", object);
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(object.ptr(), &size);
  if (text == nullptr) throw nb::python_error();
  return {text, static_cast<std::size_t>(size)};
}

std::vector<std::string> to_texts(nb::handle objects, const char* name) {
  std::vector<std::string> texts;
  for (const nb::handle object : objects) texts.push_back(to_text(object, name));
  return texts;
}

std::string to_bytes(nb::handle object, const char* name) {
  if (PyObject_CheckBuffer(object.ptr()) == 0) wrong_type(name, "bytes", object);
  const auto bytes = nb::borrow<nb::bytes>(checked(PyBytes_FromObject(object.ptr())));
  return {bytes.c_str(), bytes.size()};
}

std::filesystem::path to_path(nb::handle object, const char* name) {
  if (object.is_none()) return {};
  if (!nb::hasattr(object, "__fspath__") && !PyUnicode_Check(object.ptr())) {
    wrong_type(name, "a path", object);
  }
  const nb::object expand = nb::module_::import_("os.path").attr("expanduser");
  const nb::object expanded = invoke(expand.ptr(), nb::make_tuple(object));
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(expanded.ptr(), static_cast<void*>(&encoded)) == 0) {
    throw nb::python_error();
  }
  return to_bytes(nb::steal(encoded), name);
}

}  // namespace hivekad::python
