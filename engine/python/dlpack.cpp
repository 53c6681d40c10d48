// DLPack's capsules, in and out.
//
// On a GPU, work is ordered in both directions and at both ends of a loan: the borrower's stream waits for the lender's
// work, and memory goes back to its pool only after the borrower's work on it.
#include <fmt/format.h>
#include <nanobind/ndarray.h>

#include <serrate/sdk/types.hpp>

#include "python/convert.hpp"
#include "python/dense.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/foreign.hpp"
#include "runtime/graph/generator.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate::python {
namespace {

using nb::dlpack::dltensor;
using Code = nb::dlpack::dtype_code;

// DLManagedTensor and DLManagedTensorVersioned, which nanobind keeps to itself.
struct LegacyTensor {
  static constexpr const char* kName = "dltensor";
  static constexpr const char* kUsedName = "used_dltensor";
  dltensor tensor;
  void* owner;
  void (*deleter)(LegacyTensor*);
};
struct VersionedTensor {
  static constexpr const char* kName = "dltensor_versioned";
  static constexpr const char* kUsedName = "used_dltensor_versioned";
  std::uint32_t major;
  std::uint32_t minor;
  void* owner;
  void (*deleter)(VersionedTensor*);
  std::uint64_t flags;
  dltensor tensor;
};
constexpr std::uint64_t kReadOnly = 1;
constexpr std::uint64_t kIsCopied = 2;

// The array API's numbers for streams are the GPU's own handles, and the plugin ABI reads this one as every stream.
constexpr std::intptr_t kNoStream = -1;

bool is_gpu(int place) { return place == SERRATE_MEMORY_CUDA || place == SERRATE_MEMORY_ROCM; }

// CUDA's legacy stream, or ROCm's default one.
std::intptr_t default_stream(const Device& device) { return device.memory_space() == SERRATE_MEMORY_CUDA ? 1 : 0; }

void* stream_handle(std::intptr_t stream) { return reinterpret_cast<void*>(stream); }

constexpr std::pair<Code, std::string_view> kKinds[] = {
    {Code::Int, "int"}, {Code::UInt, "uint"}, {Code::Float, "float"}, {Code::Complex, "complex"}};

Dtype dtype_from(nb::dlpack::dtype given) {
  const auto code = static_cast<Code>(given.code);
  if (given.lanes == 1 && code == Code::Bool && given.bits == 8) return SERRATE_BOOL;
  for (const auto& [kind, name] : kKinds) {
    if (given.lanes == 1 && kind == code) return Dtype::named(fmt::format("{}{}", name, given.bits));
  }
  throw Error(ErrorKind::type, fmt::format("Serrate has no dtype for DLPack's code {} with {} bits and {} lanes",
                                           given.code, given.bits, given.lanes));
}

nb::dlpack::dtype dtype_for(const Dtype& dtype) {
  const auto bits = static_cast<std::uint8_t>(dtype.bytes() * (dtype.is_complex() ? 16 : 8));
  for (const auto& [kind, name] : kKinds) {
    if (dtype.name().starts_with(name)) return {static_cast<std::uint8_t>(kind), bits, 1};
  }
  return {static_cast<std::uint8_t>(Code::Bool), bits, 1};
}

// Memory that DLPack has no name for is lent as a copy on the host.
nb::dlpack::device place_of(const Device& device) {
  if (!is_gpu(device.memory_space())) return {nb::device::cpu::value, 0};
  return {device.memory_space(), device.ordinal()};
}

// For deleters, which cannot report a failure. A device that fails here has no work left to protect.
template <class Body>
void try_to(const Body& body) noexcept {
  try {
    body();
  } catch (const std::exception&) {
  }
}

template <class Managed>
std::shared_ptr<const dltensor> take_tensor(nb::handle capsule) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::kName));
  PyCapsule_SetName(capsule.ptr(), Managed::kUsedName);
  const std::shared_ptr<Managed> owner(managed, [](Managed* held) {
    if (held->deleter == nullptr) return;
    release_with_gil([](void* spent) { static_cast<Managed*>(spent)->deleter(static_cast<Managed*>(spent)); }, held);
  });
  if constexpr (std::is_same_v<Managed, VersionedTensor>) {
    if (managed->major != 1) raise(PyExc_BufferError, fmt::format("DLPack {} is too new", managed->major));
  }
  return {owner, &managed->tensor};
}

Buffer borrow_from_gpu(const std::shared_ptr<const dltensor>& tensor, const HostItems& stretch, int place,
                       Device& device) {
  if (device.memory_space() != place || device.ordinal() != tensor->device.device_id) {
    throw Error(ErrorKind::value, fmt::format("the tensor is on GPU {}, which backend \"{}\" does not use",
                                              tensor->device.device_id, device.name()));
  }
  if (reinterpret_cast<std::uintptr_t>(stretch.data.get()) % sdk::item_size(stretch.dtype) != 0) {
    throw Error(ErrorKind::value, "the tensor's memory is not aligned to its items");
  }
  // The lender was asked to order its work before that stream.
  device.order_stream(stream_handle(default_stream(device)), true);
  const Memory memory(const_cast<void*>(stretch.data.get()), [tensor = tensor, &device](void* /*unused*/) mutable {
    if (Py_IsInitialized() != 0) try_to([&] { device.synchronize(); });
    tensor.reset();
  });
  return borrow(device, memory, stretch.dtype, stretch.length);
}

Array import_tensor(const std::shared_ptr<const dltensor>& tensor, Device& device, bool copy) {
  if (tensor->ndim < 0 || tensor->ndim > kMostNesting || (tensor->ndim > 0 && tensor->shape == nullptr)) {
    throw Error(ErrorKind::value, fmt::format("the tensor is not valid: it claims {} dimensions", tensor->ndim));
  }
  const Dtype dtype = dtype_from(tensor->dtype);
  const Strides strides({tensor->shape, tensor->shape + tensor->ndim}, tensor->strides);
  if (strides.extent() > 0 && (tensor->data == nullptr || tensor->byte_offset > INT64_MAX / 2)) {
    throw Error(ErrorKind::value, "the tensor is not valid: it has items and no memory");
  }
  const int parts = dtype.is_complex() ? 2 : 1;
  const std::uintptr_t address =
      reinterpret_cast<std::uintptr_t>(tensor->data) + tensor->byte_offset + strides.start() * parts * dtype.bytes();
  const HostItems stretch{{tensor, reinterpret_cast<const void*>(address)}, dtype.storage, strides.extent() * parts};

  const int given = tensor->device.device_type;
  const int place = given == nb::device::cuda_managed::value ? nb::device::cuda::value : given;
  const bool on_host =
      place == nb::device::cpu::value || place == nb::device::cuda_host::value || place == nb::device::rocm_host::value;
  if (!on_host && !is_gpu(place)) {
    throw Error(ErrorKind::value, fmt::format("Serrate cannot use memory of DLPack's device type {}", place));
  }
  const Buffer buffer = on_host ? upload(device, stretch) : borrow_from_gpu(tensor, stretch, place, device);
  return strides.over(copy ? duplicate(buffer) : changeable(buffer), dtype);
}

// What a consumer holds.
struct Loan {
  Loan() = default;
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    if (gpu == nullptr || is_stranded() || Py_IsInitialized() == 0) return;
    // Any stream but the default one may have been destroyed by now, so that takes waiting for all.
    try_to([this] { gpu->order_stream(stream_handle(stream == default_stream(*gpu) ? stream : kNoStream), true); });
  }

  std::shared_ptr<const void> memory;
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;
  dltensor tensor;
  Device* gpu = nullptr;
  std::intptr_t stream = kNoStream;
  bool is_copy = false;
};

// Null, with the reason, if DLPack cannot hold the array.
std::unique_ptr<Loan> export_tensor(const Array& array, std::intptr_t stream, bool to_host, std::optional<bool> copy,
                                    std::string& refusal) {
  const Dense dense = to_dense(array);
  const Content items = without_option(dense.items);
  const Primitive* numbers = items.primitive();
  Device& device = items.device();
  const bool downloads = !device.is_host() && (to_host || !is_gpu(device.memory_space()));
  if (numbers == nullptr || numbers->dtype.is_time()) {
    refusal = "DLPack holds only numbers, not " + type_of(items);
  } else if (const Buffer valid = validity(dense.items); valid && first_true(~valid)) {
    refusal = "DLPack cannot hold missing values; fill_none replaces them";
  } else if (copy == false && (downloads || !is_lendable(array))) {
    refusal = "the array cannot be lent without a copy";
  }
  if (numbers == nullptr || !refusal.empty()) return nullptr;

  auto loan = std::make_unique<Loan>();
  loan->is_copy = copy == true || downloads;
  const Buffer buffer = interleaved(*numbers);
  loan->memory = downloads ? read(buffer).data : lend(loan->is_copy ? duplicate(buffer) : buffer);
  if (!device.is_host() && !downloads) {
    if (stream == 0) stream = default_stream(device);
    if (stream != kNoStream) device.order_stream(stream_handle(stream), false);
    loan->gpu = &device;
    loan->stream = stream;
  }
  loan->shape = dense.shape;
  loan->strides.assign(dense.shape.size(), 1);
  for (std::size_t axis = dense.shape.size(); axis > 1; --axis) {
    loan->strides[axis - 2] = loan->strides[axis - 1] * dense.shape[axis - 1];
  }
  loan->tensor = {const_cast<void*>(loan->memory.get()),
                  downloads ? nb::dlpack::device{nb::device::cpu::value, 0} : place_of(device),
                  static_cast<std::int32_t>(dense.shape.size()),
                  dtype_for(numbers->dtype),
                  loan->shape.data(),
                  loan->strides.data()};
  return loan;
}

template <class Managed>
nb::object capsule_of(std::unique_ptr<Loan> loan) {
  auto managed = std::make_unique<Managed>();
  managed->tensor = loan->tensor;
  managed->owner = loan.get();
  managed->deleter = [](Managed* self) {
    delete static_cast<Loan*>(self->owner);
    delete self;
  };
  if constexpr (std::is_same_v<Managed, VersionedTensor>) {
    managed->major = 1;
    managed->flags = loan->is_copy ? kIsCopied : kReadOnly;
  }
  // A consumer renames the capsule when it takes over.
  nb::object capsule = checked(PyCapsule_New(managed.get(), Managed::kName, [](PyObject* self) {
    if (PyCapsule_IsValid(self, Managed::kName) == 0) return;
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(self, Managed::kName));
    unused->deleter(unused);
  }));
  static_cast<void>(loan.release());     // NOLINT(bugprone-unused-return-value)
  static_cast<void>(managed.release());  // NOLINT(bugprone-unused-return-value)
  return capsule;
}

}  // namespace

void define_dlpack(nb::module_& module) {
  module.def("from_dlpack", [](nb::handle capsule, const std::optional<std::string>& backend, bool copy) {
    const bool is_versioned = PyCapsule_IsValid(capsule.ptr(), VersionedTensor::kName) != 0;
    if (!is_versioned && PyCapsule_IsValid(capsule.ptr(), LegacyTensor::kName) == 0) {
      throw Error(ErrorKind::type, "__dlpack__ did not return an unused DLPack capsule");
    }
    const auto tensor = is_versioned ? take_tensor<VersionedTensor>(capsule) : take_tensor<LegacyTensor>(capsule);
    return from_array(work([&] { return import_tensor(tensor, backend_named(backend).device(), copy); }));
  });
  module.def(
      "to_dlpack", [](nb::handle x, std::intptr_t stream, bool versioned, bool to_host, std::optional<bool> copy) {
        std::string refusal;
        auto loan = work([&, array = to_array(x)] { return export_tensor(array, stream, to_host, copy, refusal); });
        if (!loan) raise(PyExc_BufferError, refusal);
        return versioned ? capsule_of<VersionedTensor>(std::move(loan)) : capsule_of<LegacyTensor>(std::move(loan));
      });
  module.def("is_lendable", [](nb::handle x) { return work([array = to_array(x)] { return is_lendable(array); }); });
  module.def("dlpack_device", [](const std::optional<std::string>& backend) {
    const nb::dlpack::device place = work([&] { return place_of(backend_named(backend).device()); });
    return nb::make_tuple(place.device_type, place.device_id);
  });
}

}  // namespace serrate::python
