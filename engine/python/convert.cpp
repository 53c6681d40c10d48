#include "python/convert.hpp"

#include <fmt/format.h>

#include <serrate/operations.hpp>

#include "layout/builder.hpp"
#include "ops/call.hpp"
#include "runtime/device/device.hpp"

namespace serrate::python {
namespace {

// serrate._interchange._foreign knows the types that are not Python's own.
nb::object foreign(const char* function) {
  static const nb::handle module = nb::module_::import_("serrate._interchange._foreign").release();
  return module.attr(function);
}

void check_depth(int depth) {
  if (depth > kMostNesting) {
    throw Error(ErrorKind::value, fmt::format("the value is nested more than {} deep", kMostNesting));
  }
}

// Conversions of many items run no bytecode, so they look for Ctrl-C themselves.
void attend_to_signals() {
  constexpr unsigned kItemsBetween = 4096;
  static unsigned items = 0;
  if (++items % kItemsBetween == 0 && PyErr_CheckSignals() != 0) throw nb::python_error();
}

Value integer_value(PyObject* integer) {
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(integer, &overflow);
  if (overflow == 0) return value;
  const std::uint64_t large = PyLong_AsUnsignedLongLong(integer);
  if (PyErr_Occurred() == nullptr) return large;
  PyErr_Clear();
  throw Error(ErrorKind::value, "the integer does not fit in 64 bits");
}

// NumPy's float64 and complex128 derive from Python's numbers, and differ in having a dtype.
std::optional<Value> plain_value(PyObject* object) {
  if (PyFloat_CheckExact(object)) return PyFloat_AsDouble(object);
  if (object == Py_None) return Value();
  if (PyBool_Check(object)) return object == Py_True;
  if (PyLong_Check(object)) return integer_value(object);
  if (PyUnicode_Check(object)) return to_text(object);
  if (PyBytes_Check(object)) return Value::Bytes{std::string(PyBytes_AsString(object), PyBytes_Size(object))};
  if (PyComplex_CheckExact(object)) return std::complex(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object));
  return std::nullopt;
}

// Converting an item can run Python code that changes the container, so these hold each item and watch the size.
template <class Visit>
void each_item(PyObject* sequence, const Visit& visit) {
  for (Py_ssize_t k = 0; k < Py_SIZE(sequence); ++k) {
    attend_to_signals();
    if (k < Py_SIZE(sequence)) visit(nb::borrow(item_of(sequence, k)));
  }
}

template <class Visit>
void each_entry(PyObject* dict, const Visit& visit) {
  PyObject* key = nullptr;
  PyObject* item = nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(dict, &position, &key, &item) != 0;) {
    if (!PyUnicode_Check(key)) {
      throw Error(ErrorKind::type, fmt::format("a field's name must be a string, not {}", nb::inst_name(key).c_str()));
    }
    visit(to_text(key), nb::borrow(item));
  }
}

Value value_of(nb::handle object, int depth) {
  PyObject* const given = object.ptr();
  if (auto plain = plain_value(given)) return std::move(*plain);
  check_depth(depth);
  if (PyList_Check(given) || PyTuple_Check(given)) {
    Value::List items;
    items.reserve(Py_SIZE(given));
    each_item(given, [&](nb::handle item) { items.push_back(value_of(item, depth + 1)); });
    return PyList_Check(given) ? Value(std::move(items)) : Value(Value::Tuple{std::move(items)});
  }
  if (PyDict_Check(given)) {
    Value::Record record;
    each_entry(given, [&](std::string name, nb::handle item) {
      record.emplace_back(std::move(name), value_of(item, depth + 1));
    });
    return record;
  }
  if (const Array* array = held_array(object)) return work([held = *array] { return held.to_list(); });
  const nb::object pair = foreign("plain")(object);
  const nb::object plain = pair[0];
  const nb::object dtype = pair[1];
  if (dtype.is_none()) return value_of(plain, depth + 1);
  if (to_text(dtype) == "decimal") return Value::decimal(to_text(plain));
  return Value::Time{nb::cast<std::int64_t>(plain), to_text(dtype)};
}

// As builder.add(value_of(object)), without a copy of all the items in between.
void add_to(Builder& builder, nb::handle object, int depth) {
  PyObject* const given = object.ptr();
  if (PyFloat_Check(given)) return builder.add_real(PyFloat_AsDouble(given));
  if (PyBool_Check(given)) return builder.add_bool(given == Py_True);
  if (PyLong_CheckExact(given)) {
    int overflow = 0;
    const std::int64_t value = PyLong_AsLongLongAndOverflow(given, &overflow);
    if (overflow == 0) return builder.add_integer(value);
  }
  if (auto plain = plain_value(given)) return builder.add(*plain);
  check_depth(depth);
  if (PyList_Check(given)) {
    Builder& items = builder.begin_list();
    each_item(given, [&](nb::handle item) { add_to(items, item, depth + 1); });
    return builder.end_list();
  }
  if (PyTuple_Check(given)) {
    Builder* slot = builder.begin_tuple(Py_SIZE(given)).data();
    return each_item(given, [&](nb::handle item) { add_to(*slot++, item, depth + 1); });
  }
  if (!PyDict_Check(given)) return builder.add(value_of(object, depth));
  builder.begin_record();
  each_entry(given, [&](const std::string& name, nb::handle item) { add_to(builder.field(name), item, depth + 1); });
  builder.end_record();
}

Array following(const Array& array) {
  Array::State state = array.state();
  state.follows = state.content && (state.content.device().is_host() || array.backend() == Backend());
  return Array(std::make_shared<const Array::State>(std::move(state)));
}

Object object_of(nb::handle object, int depth) {
  PyObject* const given = object.ptr();
  if (const Array* array = held_array(object)) return {*array};
  if (auto plain = plain_value(given)) return {Array(std::move(*plain))};
  check_depth(depth);
  if (PyList_Check(given) || PyTuple_Check(given)) {
    Object::Sequence sequence{{}, PyTuple_Check(given) != 0};
    sequence.items.reserve(Py_SIZE(given));
    each_item(given, [&](nb::handle item) { sequence.items.push_back(object_of(item, depth + 1)); });
    return {std::move(sequence)};
  }
  if (PyDict_Check(given)) {
    Object::Dict dict;
    each_entry(given, [&](std::string name, nb::handle item) {
      dict.keys.push_back(std::move(name));
      dict.items.push_back(object_of(item, depth + 1));
    });
    return {std::move(dict)};
  }
  if (PySlice_Check(given)) {
    const auto part = [](const nb::object& end) -> std::optional<std::int64_t> {
      if (end.is_none()) return std::nullopt;
      const Py_ssize_t clipped = PyNumber_AsSsize_t(end.ptr(), nullptr);
      if (clipped == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
      return clipped;
    };
    return {Range{part(object.attr("start")), part(object.attr("stop")), part(object.attr("step"))}};
  }
  if (given == Py_Ellipsis) return {Ellipsis()};
  if (object.type().is(types.histogram)) return {nb::cast<const Histogram&>(object)};

  const nb::object pair = foreign("operand")(object);
  const nb::object operand = pair[0];
  if (const Array* array = held_array(operand)) return {work([held = *array] { return following(held); })};
  if (pair[1].is_none()) return object_of(operand, depth + 1);
  const std::string dtype = to_text(pair[1]);
  if (dtype == "decimal") return {Array(Value::decimal(to_text(operand)))};
  const Array literal = value_of(operand, depth);
  return {work([&] { return following(values_astype(literal, dtype)); })};
}

template <class Items, class Convert>
nb::object sequence_from(const Items& items, bool is_tuple, const Convert& convert) {
  nb::object sequence = checked((is_tuple ? PyTuple_New : PyList_New)(std::ssize(items)));
  Py_ssize_t next = 0;
  for (const auto& item : items) {
    attend_to_signals();
    (is_tuple ? PyTuple_SetItem : PyList_SetItem)(sequence.ptr(), next++, convert(item).release().ptr());
  }
  return sequence;
}

template <class Items, class Convert>
nb::object dict_from(const std::vector<std::string>& names, const Items& items, const Convert& convert) {
  nb::dict dict;
  for (std::size_t k = 0; k < names.size(); ++k) dict[from_text(names[k])] = convert(items[k]);
  return dict;
}

template <class Held>
nb::object instance_of(nb::handle type, const Array& array) {
  nb::object instance = nb::inst_alloc(type);
  new (nb::inst_ptr<Held>(instance)) Held(array);
  nb::inst_mark_ready(instance);
  if (!name_within(array.state().content).empty()) dispatch("choose_class")(instance);
  return instance;
}

int export_memory(PyObject* self, Py_buffer* view, int flags) {
  const HostBuffer& buffer = *nb::inst_ptr<HostBuffer>(self);
  return PyBuffer_FillInfo(view, self, const_cast<void*>(buffer.data.get()), buffer.length, 1, flags);
}

}  // namespace

Handle::~Handle() {
  // Freeing memory takes a lock.
  if (is_stranded()) new (std::nothrow) Array(std::move(array));
}

Array* held_array(nb::handle object) {
  const auto is_a = [object](nb::handle type) {
    return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr())) != 0;
  };
  const bool is_array = is_a(types.array);
  if (!is_array && !is_a(types.record)) return nullptr;
  if (!nb::inst_ready(object)) throw Error(ErrorKind::type, "the array was never initialised");
  return is_array ? &nb::inst_ptr<ArrayHandle>(object)->array : &nb::inst_ptr<RecordHandle>(object)->array;
}

Object to_object(nb::handle object) { return object_of(object, 0); }

Value to_value(nb::handle object) { return value_of(object, 0); }

Array from_items(nb::handle items, const std::optional<std::string>& backend) {
  Builder builder;
  if (PyList_Check(items.ptr())) {
    each_item(items.ptr(), [&](nb::handle item) { add_to(builder, item, 1); });
  } else if (items.type().is(nb::module_::import_("types").attr("GeneratorType")) || PyRange_Check(items.ptr())) {
    for (const nb::handle item : items) attend_to_signals(), add_to(builder, item, 1);
  } else {
    return work([&, value = to_value(items)] { return from_list(value, backend_named(backend)); });
  }
  return work([&] {
    // A builder finishes only once, so a signal must not make this start again.
    const CancellationScope uncancelled{CancellationToken()};
    return wrap(std::move(builder).finish(backend_named(backend).device()));
  });
}

Array to_array(nb::handle object) {
  if (const Array* array = held_array(object)) return *array;
  if (PyList_Check(object.ptr()) || PyTuple_Check(object.ptr()) || PyDict_Check(object.ptr())) return to_value(object);
  const Object converted = to_object(object);
  if (const auto* array = converted.get_if<Array>()) return *array;
  return work([&] { return converted.to_array(); });
}

// As in Awkward, bytes that are not UTF-8 travel as lone surrogates.
std::string to_text(nb::handle text) {
  Py_ssize_t size = 0;
  if (const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size)) return {bytes, static_cast<std::size_t>(size)};
  if (!PyUnicode_Check(text.ptr())) {
    PyErr_Clear();
    throw Error(ErrorKind::type, fmt::format("a string is needed, not {}", nb::inst_name(text).c_str()));
  }
  PyErr_Clear();
  const auto escaped =
      nb::borrow<nb::bytes>(checked(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape")));
  return {escaped.c_str(), escaped.size()};
}

std::vector<std::string> to_texts(const nb::list& texts) {
  std::vector<std::string> converted;
  for (const nb::handle text : texts) converted.push_back(to_text(text));
  return converted;
}

std::map<std::string, Array> to_arrays(const nb::dict& named) {
  std::map<std::string, Array> arrays;
  for (const auto [name, array] : named) arrays.emplace(to_text(name), to_array(array));
  return arrays;
}

nb::object from_text(std::string_view text) {
  return checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
}

nb::object from_value(const Value& value) {
  if (const auto* real = value.get_if<double>()) return checked(PyFloat_FromDouble(*real));
  if (const auto* integer = value.get_if<std::int64_t>()) return checked(PyLong_FromLongLong(*integer));
  if (const auto* list = value.get_if<Value::List>()) return sequence_from(*list, false, from_value);
  if (const auto* flag = value.get_if<bool>()) return nb::bool_(*flag);
  if (const auto* large = value.get_if<std::uint64_t>()) return checked(PyLong_FromUnsignedLongLong(*large));
  if (value.is_decimal()) {
    static const nb::handle decimal = nb::object(nb::module_::import_("decimal").attr("Decimal")).release();
    return decimal(value.get<std::string>());
  }
  if (const auto* text = value.get_if<std::string>()) return from_text(*text);
  if (const auto* bytes = value.get_if<Value::Bytes>())
    return checked(PyBytes_FromStringAndSize(bytes->data.data(), std::ssize(bytes->data)));
  if (const auto* z = value.get_if<std::complex<double>>()) return checked(PyComplex_FromDoubles(z->real(), z->imag()));
  if (const auto* time = value.get_if<Value::Time>()) return foreign("scalar")(time->ticks, time->dtype).attr("item")();
  if (const auto* tuple = value.get_if<Value::Tuple>()) return sequence_from(tuple->items, true, from_value);
  if (value.is_none()) return nb::none();
  nb::object dict = checked(PyDict_New());
  const auto& fields = value.get<Value::Record>();
  for (const auto& field : fields) {
    const nb::object name = from_text(field.first), item = from_value(field.second);
    if (PyDict_SetItem(dict.ptr(), name.ptr(), item.ptr()) != 0) throw nb::python_error();
  }
  return dict;
}

nb::object from_array(const Array& array) {
  const Array::State& state = array.state();
  if (state.literal) {
    // A list that an operation passed through becomes an array, and a number stays Python's.
    if (state.is_scalar) return from_value(*state.literal);
    return from_array(work([&] { return to_backend(array, Backend()); }));
  }
  if (!state.is_scalar) return instance_of<ArrayHandle>(types.array, array);
  if (state.content.record() != nullptr) return instance_of<RecordHandle>(types.record, array);
  const Value value = work([&] { return array.to_list(); });
  const Primitive* numbers = state.content.primitive();
  if (numbers == nullptr) return from_value(value);
  const auto* time = value.get_if<Value::Time>();
  return foreign("scalar")(from_value(time != nullptr ? time->ticks : value), numbers->dtype.name());
}

nb::object from_object(const Object& object) {
  if (const auto* array = object.get_if<Array>()) return from_array(*array);
  if (const auto* histogram = object.get_if<Histogram>()) return nb::cast(*histogram, nb::rv_policy::copy);
  if (const auto* dict = object.get_if<Object::Dict>()) return dict_from(dict->keys, dict->items, from_object);
  const auto& sequence = std::get<Object::Sequence>(object.value);
  return sequence_from(sequence.items, sequence.is_tuple, from_object);
}

nb::object from_result(const Result& result) {
  if (const auto* array = std::get_if<Array>(&result.value)) return from_array(*array);
  if (const auto* histogram = std::get_if<Histogram>(&result.value)) return nb::cast(*histogram, nb::rv_policy::copy);
  const auto& [items, names] = std::get<Result::Items>(result.value);
  return names ? dict_from(*names, items, from_result) : sequence_from(items, true, from_result);
}

HostBuffer to_host_buffer(nb::handle ndarray) {
  const nb::object parts = foreign("describe")(ndarray);
  auto view = std::make_unique<Py_buffer>();
  if (PyObject_GetBuffer(parts[0].ptr(), view.get(), PyBUF_SIMPLE) != 0) throw nb::python_error();
  const std::shared_ptr<Py_buffer> owner(view.release(), [](Py_buffer* held) {
    release_with_gil(
        [](void* spent) { PyBuffer_Release(std::unique_ptr<Py_buffer>(static_cast<Py_buffer*>(spent)).get()); }, held);
  });
  return {{owner, owner->buf}, to_text(parts[1]), nb::cast<std::int64_t>(parts[2])};
}

nb::object from_host_buffer(const HostBuffer& buffer) {
  const Dtype dtype = Dtype::named(buffer.dtype);
  HostBuffer bytes{buffer.data, "uint8", buffer.length * dtype.bytes() * (dtype.is_complex() ? 2 : 1)};
  return foreign("view")(nb::cast(std::move(bytes)), buffer.dtype);
}

void define_memory(nb::module_& module) {
  static const PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(export_memory)}, {0, nullptr}};
  const nb::class_<HostBuffer> memory(module, "_Memory", nb::type_slots(slots), nb::is_final());
}

Backend backend_named(const std::optional<std::string>& name) { return name ? Backend(*name) : Backend(); }

}  // namespace serrate::python
