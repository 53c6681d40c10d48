// The classes Array and Record. What is called often is a C slot, which skips overload resolution.
#include <fmt/format.h>

#include <serrate/operations.hpp>

#include "base/text.hpp"
#include "ops/call.hpp"
#include "python/convert.hpp"
#include "query/operators.hpp"

namespace serrate::python {
namespace {

PyObject* give(const Array& array) { return from_array(array).release().ptr(); }

PyObject* apply_to_pair(const char* ufunc, PyObject* left, PyObject* right) {
  return guarded([&] {
    if (needs_dispatch(left) || needs_dispatch(right)) {
      return dispatch("operation")(ufunc)(nb::handle(left), nb::handle(right)).release().ptr();
    }
    std::vector<Array> operands;
    operands.reserve(2);
    try {
      operands.push_back(to_array(left));
      operands.push_back(to_array(right));
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_TypeError)) throw;
      return Py_NewRef(Py_NotImplemented);
    }
    return give(work([&] { return apply_ufunc(ufunc, operands); }));
  });
}

template <std::size_t Size>
struct Name {
  char text[Size];
  constexpr Name(const char (&given)[Size]) { std::copy_n(given, Size, text); }  // NOLINT(google-explicit-constructor)
};

template <Name Ufunc>
PyObject* binary_slot(PyObject* left, PyObject* right) {
  return apply_to_pair(Ufunc.text, left, right);
}

template <Name Ufunc>
PyObject* unary_slot(PyObject* self) {
  return guarded([&] {
    if (needs_dispatch(self)) return dispatch("operation")(+Ufunc.text)(nb::handle(self)).release().ptr();
    return give(work([array = to_array(self)] { return apply_ufunc(Ufunc.text, {array}); }));
  });
}

PyObject* power_slot(PyObject* base, PyObject* exponent, PyObject* modulus) {
  return modulus == Py_None ? apply_to_pair("power", base, exponent) : Py_NewRef(Py_NotImplemented);
}

PyObject* compare_slot(PyObject* left, PyObject* right, int comparison) {
  static constexpr const char* kUfuncs[] = {"less", "less_equal", "equal", "not_equal", "greater", "greater_equal"};
  static_assert(Py_LT == 0 && Py_LE == 1 && Py_EQ == 2 && Py_NE == 3 && Py_GT == 4 && Py_GE == 5);
  return apply_to_pair(kUfuncs[comparison], left, right);
}

Py_ssize_t length_slot(PyObject* self) {
  return guarded([&] { return work([array = to_array(self)] { return array.length(); }); }, Py_ssize_t{-1});
}

nb::object subscript(nb::handle self, nb::handle key) {
  const Object target{to_array(self)};
  const Object index = to_object(key);
  return from_object(work([&] { return query::apply_subscript(target, index); }));
}

PyObject* subscript_slot(PyObject* self, PyObject* key) {
  return guarded([&] {
    const bool is_plain = !has_context(self) && !PyDict_Check(key);
    return (is_plain ? subscript(self, key) : dispatch("subscript")(nb::handle(self), nb::handle(key))).release().ptr();
  });
}

int assign_slot(PyObject* self, PyObject* key, PyObject* value) {
  return guarded(
      [&] {
        if (!PyUnicode_Check(key) && !PyTuple_Check(key)) {
          throw Error(ErrorKind::type, "only fields can be assigned or deleted, as in x[\"name\"] = y");
        }
        if (needs_dispatch(self) || (value != nullptr && needs_dispatch(value))) {
          const nb::handle target = self, where = key;
          value != nullptr ? dispatch("assign")(target, where, nb::handle(value)) : dispatch("remove")(target, where);
          return 0;
        }
        const Object path = to_object(key);
        const std::optional<Array> what = value != nullptr ? std::optional(to_array(value)) : std::nullopt;
        const Array array = to_array(self);
        Array changed = work([&] {
          if (what) return with_field(array, *what, path.to_texts());
          query::apply_subscript({array}, path);
          return without_field(array, path.to_texts());
        });
        std::swap(*held_array(self), changed);
        return 0;
      },
      -1);
}

bool is_private(PyObject* name) { return PyUnicode_GetLength(name) > 0 && PyUnicode_ReadChar(name, 0) == '_'; }

// Methods come first, as in Awkward. Looking in the type spares making an AttributeError for each field.
PyObject* attribute_slot(PyObject* self, PyObject* name) {
  if (!PyUnicode_Check(name) || nb::type_lookup(Py_TYPE(self), name)) return PyObject_GenericGetAttr(self, name);
  return guarded([&] {
    const bool is_plain = !has_context(self);
    if (!is_plain && nb::inst_dict(self).contains(nb::handle(name))) return PyObject_GenericGetAttr(self, name);
    try {
      const Array field = work([array = to_array(self), text = to_text(name)] { return array[text]; });
      if (is_plain && PyType_GetSlot(Py_TYPE(self), Py_mp_subscript) == reinterpret_cast<void*>(subscript_slot))
        return give(field);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::index) throw;
      raise(PyExc_AttributeError, error.what());
    }
    return PyObject_GetItem(self, name);
  });
}

int set_attribute_slot(PyObject* self, PyObject* name, PyObject* value) {
  const nb::object known = PyUnicode_Check(name) ? nb::type_lookup(Py_TYPE(self), name) : nb::object();
  if (!PyUnicode_Check(name) || is_private(name) ||
      (known && nb::type_get_slot(known.type(), Py_tp_descr_set) != nullptr)) {
    return PyObject_GenericSetAttr(self, name, value);
  }
  PyErr_Format(PyExc_AttributeError, "attributes cannot be set; to set a field, write x[%R] = y", name);
  return -1;
}

template <class Function>
PyType_Slot slot(int number, Function* function) {
  return {number, reinterpret_cast<void*>(function)};
}

std::vector<PyType_Slot> slots_for(bool has_length) {
  std::vector<PyType_Slot> slots{slot(Py_tp_getattro, attribute_slot),
                                 slot(Py_tp_setattro, set_attribute_slot),
                                 slot(Py_mp_subscript, subscript_slot),
                                 slot(Py_mp_ass_subscript, assign_slot),
                                 slot(Py_tp_richcompare, compare_slot),
                                 slot(Py_nb_add, binary_slot<"add">),
                                 slot(Py_nb_subtract, binary_slot<"subtract">),
                                 slot(Py_nb_multiply, binary_slot<"multiply">),
                                 slot(Py_nb_true_divide, binary_slot<"divide">),
                                 slot(Py_nb_floor_divide, binary_slot<"floor_divide">),
                                 slot(Py_nb_remainder, binary_slot<"remainder">),
                                 slot(Py_nb_and, binary_slot<"bitwise_and">),
                                 slot(Py_nb_or, binary_slot<"bitwise_or">),
                                 slot(Py_nb_xor, binary_slot<"bitwise_xor">),
                                 slot(Py_nb_lshift, binary_slot<"left_shift">),
                                 slot(Py_nb_rshift, binary_slot<"right_shift">),
                                 slot(Py_nb_power, power_slot),
                                 slot(Py_nb_negative, unary_slot<"negative">),
                                 slot(Py_nb_positive, unary_slot<"positive">),
                                 slot(Py_nb_absolute, unary_slot<"absolute">),
                                 slot(Py_nb_invert, unary_slot<"invert">)};
  if (has_length) slots.push_back(slot(Py_mp_length, length_slot));
  // __init__ is in serrate._array, where nanobind's shortcut for constructors would not find it. It calls _hold.
  constexpr int kVectorcallSlot = 82;  // Py_tp_vectorcall, which nanobind also takes before Python 3.14.
  slots.push_back({kVectorcallSlot, nullptr});
  slots.push_back({0, nullptr});
  return slots;
}

// The whole array as the one item of a list, which prints on one line.
std::string one_line(const Array& array, int width) {
  const Content content = Call("repr", array)[0];
  const Content whole = array.is_scalar() ? content : make_regular(content, content.length().get(), 1);
  const std::string text =
      to_string(Array(std::make_shared<const Array::State>(Array::State{whole, {}, true})), 1, width);
  return text.substr(0, text.find('\n'));
}

template <class Held>
nb::handle define_class(nb::module_& module, const char* name, const char* doc) {
  constexpr bool kIsArray = std::is_same_v<Held, ArrayHandle>;
  const std::vector<PyType_Slot> slots = slots_for(kIsArray);
  nb::class_<Held> type(module, name, doc, nb::type_slots(slots.data()), nb::dynamic_attr(),
                        nb::is_weak_referenceable());
  type.attr("__module__") = "serrate";
  type.def("_hold", [](nb::handle self, nb::handle items) {
    Array array = to_array(items);
    if (!nb::inst_check(self) || array.is_scalar() == kIsArray) throw Error(ErrorKind::type, "the kinds differ");
    if (nb::inst_ready(self)) return std::swap(*held_array(self), array);
    new (nb::inst_ptr<Held>(self)) Held(std::move(array));
    nb::inst_mark_ready(self);
  });
  type.def_prop_ro(
      "typestr", [](nb::handle self) { return from_text(work([array = to_array(self)] { return array.type(); })); },
      "Awkward's type string, such as '3 * var * ?float32'.");
  type.def_prop_ro(
      "fields",
      [](nb::handle self) {
        nb::list names;
        for (const std::string& field : work([array = to_array(self)] { return array.fields(); })) {
          names.append(from_text(field));
        }
        return names;
      },
      "The names of the outermost records' fields.");
  type.def_prop_ro(
      "is_virtual", [](nb::handle self) { return work([array = to_array(self)] { return array.is_virtual(); }); },
      "Whether any buffer has yet to be loaded or computed.");
  type.def(
      "to_list", [](nb::handle self) { return from_value(to_value(self)); }, "The contents as Python objects.");
  type.attr("tolist") = type.attr("to_list");
  if constexpr (kIsArray) {
    type.def_prop_ro(
        "ndim", [](const ArrayHandle& self) { return self.array.state().content.least_depth(); },
        "The number of dimensions that every field has.");
  }
  return type;
}

}  // namespace

void define_arrays(nb::module_& module) {
  types.array = define_class<ArrayHandle>(
      module, "Array",
      "A ragged array on one backend, from lists, a dict of columns, JSON text, or an array of NumPy, Awkward, Arrow\n"
      "or DLPack. Memory that its owner can change is copied, unless `copy` is false.");
  types.record =
      define_class<RecordHandle>(module, "Record", "One record of an array, or one made from a dict or a tuple.");

  module.def("subscript", subscript, nb::arg(), nb::arg().none());
  module.def("show", [](nb::handle x, int rows, int width) {
    return from_text(work([&, array = to_array(x)] { return to_string(array, rows, width); }));
  });
  module.def("one_line", [](nb::handle x, int width) {
    return from_text(work([&, array = to_array(x)] { return one_line(array, width); }));
  });
  module.def(
      "type_of", [](nb::handle x) { return from_text(work([array = to_array(x)] { return array.type(); })); },
      nb::arg().none());
  module.def("printable", [](nb::handle text) { return from_text(printable(to_text(text))); });
}

}  // namespace serrate::python
