/* SPDX-License-Identifier: MIT */
/* The streams and events of the dummy accelerator. It runs nothing, so all its work is done. */
#ifndef TDMA_PYTORCH_NO_DEVICES_HPP
#define TDMA_PYTORCH_NO_DEVICES_HPP

#include <c10/core/impl/DeviceGuardImplInterface.h>

namespace tdma {

class NoDevices : public c10::impl::DeviceGuardImplInterface {
public:
	c10::DeviceType type() const override { return c10::kPrivateUse1; }

	/* With a device, autograd would start a thread for it, and refuse to run after a fork. */
	c10::DeviceIndex deviceCount() const noexcept override { return 0; }

	c10::Device getDevice() const override { return device(); }
	c10::Device exchangeDevice(c10::Device) const override { return device(); }
	void setDevice(c10::Device) const override {}
	void uncheckedSetDevice(c10::Device) const noexcept override {}
	void synchronizeDevice(c10::DeviceIndex) const override {}

	c10::Stream getStream(c10::Device) const noexcept override { return stream(); }
	c10::Stream getDefaultStream(c10::Device) const override { return stream(); }
	c10::Stream getNewStream(c10::Device, int) const override { return stream(); }
	c10::Stream exchangeStream(c10::Stream) const noexcept override { return stream(); }
	bool queryStream(const c10::Stream &) const override { return true; }
	void synchronizeStream(const c10::Stream &) const override {}

	void record(void **, const c10::Stream &, c10::DeviceIndex,
		    c10::EventFlag) const override {}
	void block(void *, const c10::Stream &) const override {}
	bool queryEvent(void *) const override { return true; }
	void synchronizeEvent(void *) const override {}

private:
	static c10::Device device() { return { c10::kPrivateUse1, 0 }; }
	static c10::Stream stream() { return c10::Stream(c10::Stream::DEFAULT, device()); }
};

} /* namespace tdma */

#endif /* TDMA_PYTORCH_NO_DEVICES_HPP */
