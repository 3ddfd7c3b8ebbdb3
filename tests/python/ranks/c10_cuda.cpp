/* What PyTorch's libc10_cuda.so gives the backend, on the stand-in driver: one GPU's streams and
 * events, and tensors that lie in its memory. */
#include <ATen/core/TensorBase.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

struct _object;
_object *THPVariable_Wrap(const at::TensorBase &tensor);

extern "C" {
int cuStreamCreate(void **stream, unsigned flags);
int cuStreamWaitEvent(void *stream, void *event, unsigned flags);
int cuEventCreate(void **event, unsigned flags);
int cuEventRecordWithFlags(void *event, void *stream, unsigned flags);
int cuEventQuery(void *event);
}

namespace
{

using c10::Device;
using c10::Stream;

enum { NON_BLOCKING = 1, NO_TIMING = 2, NOT_READY = 600 };

c10::DeviceIndex gpu;
void *current, *last_used;

void *handle_of(const Stream &stream)
{
    return reinterpret_cast<void *>(stream.id());
}

Stream stream_of(void *handle)
{
    return Stream(Stream::UNSAFE, {c10::kCUDA, gpu}, reinterpret_cast<c10::StreamId>(handle));
}

void *new_stream()
{
    void *handle;
    TORCH_CHECK(cuStreamCreate(&handle, NON_BLOCKING) == 0);
    return handle;
}

struct Guard final : c10::impl::DeviceGuardImplInterface {
    c10::DeviceType type() const override { return c10::kCUDA; }
    Device getDevice() const override { return {c10::kCUDA, gpu}; }
    Device exchangeDevice(Device) const override { return getDevice(); }
    void setDevice(Device) const override {}
    void uncheckedSetDevice(Device) const noexcept override {}
    c10::DeviceIndex deviceCount() const noexcept override { return 2; }
    Stream getStream(Device) const override { return stream_of(current); }

    Stream getStreamFromGlobalPool(Device, bool) const override { return stream_of(new_stream()); }

    Stream exchangeStream(Stream stream) const override
    {
        return stream_of(std::exchange(current, handle_of(stream)));
    }

    void record(void **event, const Stream &stream, c10::DeviceIndex, c10::EventFlag) const override
    {
        TORCH_CHECK(*event || cuEventCreate(event, NO_TIMING) == 0);
        TORCH_CHECK(cuEventRecordWithFlags(*event, handle_of(stream), 0) == 0);
    }

    void block(void *event, const Stream &stream) const override
    {
        TORCH_CHECK(cuStreamWaitEvent(handle_of(stream), event, 0) == 0);
    }

    bool queryEvent(void *event) const override
    {
        const int status = cuEventQuery(event);
        TORCH_CHECK(status == 0 || status == NOT_READY, "cuEventQuery returned ", status);
        return status == 0;
    }

    void recordDataPtrOnStream(const c10::DataPtr &, const Stream &stream) const override
    {
        last_used = handle_of(stream);
    }
};

} // namespace

namespace c10::cuda
{

struct CUDAStream {
    Stream plain;
    void *stream() const;
};

void *CUDAStream::stream() const
{
    return handle_of(plain);
}

} // namespace c10::cuda

extern "C" void install(int index)
{
    gpu = c10::DeviceIndex(index);
    current = new_stream();
    static const c10::impl::DeviceGuardImplRegistrar registrar(c10::kCUDA, new Guard);
}

extern "C" void *current_stream()
{
    return current;
}

extern "C" int was_last_used_in(void *stream)
{
    return last_used == stream;
}

extern "C" _object *wrap(void *memory, int count)
{
    c10::Storage storage({}, count * sizeof(float), {memory, {c10::kCUDA, gpu}}, nullptr, false);
    const at::TensorBase tensor = at::detail::make_tensor_base<c10::TensorImpl>(
        std::move(storage), c10::DispatchKeySet(c10::DispatchKey::CUDA),
        caffe2::TypeMeta::Make<float>());
    tensor.unsafeGetTensorImpl()->set_sizes_contiguous({count});
    return THPVariable_Wrap(tensor);
}
