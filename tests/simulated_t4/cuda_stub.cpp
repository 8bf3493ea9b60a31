// Without a card, autograd aborts on meeting a tensor that names a CUDA device.
// This library supplies the two things that autograd asks for, in a CPU build of torch or a CUDA one. Neither does any work.
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/FakeGuardImpl.h>

namespace at {

// Whether there is a CUDA runtime. torch looks the class up by the name CUDAHooks, and this one outranks its own.
class SimulatedHooks : public CUDAHooksInterface {
 public:
  explicit SimulatedHooks(CUDAHooksArgs /*unused*/) {}
  bool hasPrimaryContext(DeviceIndex /*unused*/) const override { return true; }
  bool isBuilt() const override { return true; }
  void init() const override {}
};
C10_REGISTER_CLASS_WITH_PRIORITY(CUDAHooksRegistry, CUDAHooks, c10::REGISTRY_PREFERRED, SimulatedHooks);

}  // namespace at

// Streams, events and the current device. The last to be registered counts, so call this once torch is imported.
extern "C" void simulate_devices() {
  c10::impl::DeviceGuardImplRegistrar(c10::kCUDA, new c10::impl::FakeGuardImpl<c10::kCUDA>());
}
