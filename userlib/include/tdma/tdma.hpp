/* SPDX-License-Identifier: MIT */
/*
 * libtdma for C++17. For anything not wrapped here, pass Allocator::get() to the calls in tdma.h.
 *
 * Functions that allocate or open throw when they fail: OutOfMemory for ENOMEM, ENOSPC and EDQUOT,
 * and std::system_error for the other errnos that tdma.h lists. An array whose size overflows
 * throws std::bad_array_new_length. Functions that free, add a fence or wait return 0 or a
 * negative errno, as in C.
 */
#ifndef TDMA_TDMA_HPP
#define TDMA_TDMA_HPP

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <exception>
#include <functional>
#include <memory>
#include <memory_resource>
#include <new>
#include <optional>
#include <random>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <type_traits>
#include <utility>

#include <tdma/tdma.h>

namespace tdma {

/** OutOfMemory - A std::bad_alloc whose what() is tdma_last_error(), and code() the errno. */
class OutOfMemory : public std::bad_alloc {
public:
	/* NOLINTNEXTLINE(bugprone-throw-keyword-missing) */
	OutOfMemory(int code, const char *why) : code_(code), why_(why) {}
	const char *what() const noexcept override { return why_.what(); }
	int code() const noexcept { return code_; }

private:
	int code_;
	std::runtime_error why_;	/* unlike std::string, copying it cannot throw */
};

namespace detail {

template <class T> T *or_throw(T *result)
{
	if (result)
		return result;

	const int err = errno;

	if (err == ENOMEM || err == ENOSPC || err == EDQUOT)
		throw OutOfMemory(err, tdma_last_error());
	throw std::system_error(err, std::generic_category(), tdma_last_error());
}

inline size_t array_bytes(size_t count, size_t size)
{
	if (size && count > SIZE_MAX / size)
		throw std::bad_array_new_length();
	return count * size;
}

template <class T> void destroy_backwards(T *objects, size_t count) noexcept
{
	if constexpr (!std::is_trivially_destructible_v<T>)
		while (count)
			std::destroy_at(objects + --count);
}

/* Calls construct(address) for each object. If one throws, destroys the rest and frees. */
template <class T, class F> T *construct_or_free(void *buffer, size_t count, F construct)
{
	auto *objects = static_cast<std::remove_cv_t<T> *>(buffer);
	size_t made = 0;

	try {
		for (; made < count; made++)
			construct(static_cast<void *>(objects + made));
	} catch (...) {
		destroy_backwards(objects, made);
		tdma_free(buffer);
		throw;
	}
	return objects;
}

} /* namespace detail */

/**
 * deallocate() - Destroy the objects from allocate<T>(), in reverse order, and free them.
 * @objects: a pointer to the exact type that was allocated, not to a base class; or nullptr
 *
 * Return: 0, or -EINVAL if @objects is not the start of a live buffer. No destructor runs then.
 */
template <class T> int deallocate(T *objects) noexcept
{
	void *buffer = const_cast<std::remove_cv_t<T> *>(objects);

	if constexpr (!std::is_void_v<T> && !std::is_trivially_destructible_v<T>)
		detail::destroy_backwards(objects, tdma_requested_size(buffer) / sizeof(T));
	return tdma_free(buffer);
}

template <class T> struct Deleter {
	void operator()(std::remove_extent_t<T> *objects) const noexcept { deallocate(objects); }
};

/** Ptr - Owns a T or a T[]. It may outlive its allocator, and converts to std::shared_ptr. */
template <class T> using Ptr = std::unique_ptr<T, Deleter<T>>;

/** Imported - A file as an array of T, which is unmapped when @data is destroyed. */
template <class T> struct Imported {
	static_assert(std::is_trivially_copyable_v<T>, "other processes see only an object's bytes");

	Ptr<T[]> data;
	size_t count;	/* the whole elements in the file */
};

/** Allocator - A shared handle, never null. Destroying the last copy closes the allocator. */
class Allocator {
public:
	/** Allocator() - A handle to the current default allocator, as from tdma_default(). */
	Allocator() : handle_(detail::or_throw(tdma_default()), tdma_close) {}

	/** Allocator() - Open a new allocator. @options.size need not be set. */
	explicit Allocator(tdma_options options) : handle_(open(options), tdma_close) {}

	/* Not movable: a moved-from container must still be able to allocate. */
	Allocator(const Allocator &) = default;
	Allocator &operator=(const Allocator &) = default;

	tdma_allocator *get() const noexcept { return handle_.get(); }

	/** allocate_bytes() - Allocate raw memory, like tdma_alloc_flags(). */
	[[nodiscard]] void *allocate_bytes(size_t size, size_t align = 0,
					   unsigned int flags = 0) const
	{
		return detail::or_throw(tdma_alloc_flags(get(), size, align, flags));
	}

	/** allocate() - Like new T[@count]: trivial types are left uninitialised. */
	template <class T>
	[[nodiscard]] T *allocate(size_t count, size_t align = 0, unsigned int flags = 0) const
	{
		if (align < alignof(T) && !(align & (align - 1)))
			align = alignof(T);

		void *buffer = allocate_bytes(detail::array_bytes(count, sizeof(T)), align, flags);

		return detail::construct_or_free<T>(buffer, count, [](void *at) { ::new (at) T; });
	}

	/** make() - Like std::make_unique<T>(@args...). */
	template <class T, class... Args> Ptr<T> make(Args &&...args) const
	{
		auto construct = [&](void *at) { ::new (at) T(std::forward<Args>(args)...); };

		return Ptr<T>(detail::construct_or_free<T>(allocate_bytes(sizeof(T), alignof(T)), 1,
							   construct));
	}

	/** make_array() - Like allocate(), but the result owns the array. */
	template <class T>
	Ptr<T[]> make_array(size_t count, size_t align = 0, unsigned int flags = 0) const
	{
		return Ptr<T[]>(allocate<T>(count, align, flags));
	}

	/**
	 * make_shared_array() - A zeroed array in a new anonymous file, like tdma_alloc_shared().
	 * @fd: set to the file's descriptor, which the caller closes
	 */
	template <class T> Imported<T> make_shared_array(size_t count, int &fd) const
	{
		return own<T>(tdma_alloc_shared(get(), detail::array_bytes(count, sizeof(T)), &fd));
	}

	/** import_array() - Like tdma_import(). Use a const T if @fd is read-only. */
	template <class T> Imported<T> import_array(int fd, unsigned int flags = 0) const
	{
		return own<T>(tdma_import(get(), fd, flags));
	}

private:
	template <class T> static Imported<T> own(void *buffer)
	{
		Ptr<T[]> data(static_cast<T *>(detail::or_throw(buffer)));

		return { std::move(data), tdma_requested_size(buffer) / sizeof(T) };
	}

	static tdma_allocator *open(tdma_options options)
	{
		options.size = sizeof(options);
		return detail::or_throw(tdma_open(&options));
	}

	std::shared_ptr<tdma_allocator> handle_;
};

/** StdAllocator - For standard containers. Two are equal if they share an allocator. */
template <class T> class StdAllocator {
public:
	using value_type = T;
	using propagate_on_container_move_assignment = std::true_type;
	using propagate_on_container_swap = std::true_type;

	StdAllocator() = default;
	StdAllocator(const Allocator &allocator) noexcept : allocator_(allocator) {}
	template <class U>
	StdAllocator(const StdAllocator<U> &other) noexcept : allocator_(other.source()) {}

	[[nodiscard]] T *allocate(size_t count)
	{
		const size_t size = detail::array_bytes(count, sizeof(T));

		return static_cast<T *>(allocator_.allocate_bytes(size, alignof(T)));
	}

	void deallocate(T *buffer, size_t) noexcept { tdma_free(buffer); }
	const Allocator &source() const noexcept { return allocator_; }

	template <class U> bool operator==(const StdAllocator<U> &other) const noexcept
	{
		return allocator_.get() == other.source().get();
	}

	template <class U> bool operator!=(const StdAllocator<U> &other) const noexcept
	{
		return !(*this == other);
	}

private:
	Allocator allocator_;
};

/** MemoryResource - For std::pmr containers, which it must outlive. */
class MemoryResource : public std::pmr::memory_resource {
public:
	explicit MemoryResource(const Allocator &allocator = Allocator()) : allocator_(allocator) {}

private:
	void *do_allocate(size_t size, size_t align) override
	{
		return allocator_.allocate_bytes(size, align);
	}

	void do_deallocate(void *buffer, size_t, size_t) override { tdma_free(buffer); }

	/* Equal only to itself, so that a container's memory never comes from another heap. */
	bool do_is_equal(const memory_resource &other) const noexcept override
	{
		return this == &other;
	}

	Allocator allocator_;
};

/** Pool - A thread-safe pool of reusable objects. The factory is never called concurrently. */
template <class T> class Pool {
public:
	using Factory = std::function<std::unique_ptr<T>()>;

	struct Returner {
		tdma_objpool *pool;
		void operator()(T *object) const noexcept { tdma_objpool_put(pool, object); }
	};

	/** Ptr - Returns its object to the pool, or destroys it if the pool is destroyed. */
	using Ptr = std::unique_ptr<T, Returner>;

	/** Pool() - Keep at most @max_idle unused objects; 0 means no limit. */
	explicit Pool(Factory factory = [] { return std::make_unique<T>(); }, size_t max_idle = 0)
		: factory_(std::move(factory))
	{
		const tdma_factory callbacks = { create, destroy, &factory_ };

		pool_ = detail::or_throw(tdma_objpool_open(&callbacks, max_idle));
	}

	Pool(const Pool &) = delete;
	Pool &operator=(const Pool &) = delete;
	~Pool() { tdma_objpool_close(pool_); }

	/** get() - Borrow an unused object, or create one. Rethrows the factory's exception. */
	Ptr get()
	{
		void *object = tdma_objpool_get(pool_);

		if (!object && thrown())
			std::rethrow_exception(std::exchange(thrown(), nullptr));
		return Ptr(static_cast<T *>(detail::or_throw(object)), Returner{ pool_ });
	}

private:
	/* An exception must not unwind through the library, which holds a lock. */
	static std::exception_ptr &thrown() noexcept
	{
		static thread_local std::exception_ptr exception;

		return exception;
	}

	static void *create(void *factory) noexcept
	{
		try {
			return (*static_cast<Factory *>(factory))().release();
		} catch (...) {
			thrown() = std::current_exception();
			return nullptr;
		}
	}

	static void destroy(void *, void *object) noexcept { delete static_cast<T *>(object); }

	Factory factory_;
	tdma_objpool *pool_;
};

/** Fence - Returns whether a device has finished some work. It must not block or throw. */
using Fence = std::function<bool()>;

/**
 * Stream - A device's work queue. Calling it returns a fence for the work queued so far.
 *
 * Its fences are taken to complete in order: one is not polled while an earlier one is pending.
 */
using Stream = std::function<Fence()>;

namespace detail {

/* Passes @fence to add(done, context), and destroys it if that fails. */
template <class F> int hand_over(Fence fence, F add) noexcept
{
	auto poll = [](void *context) noexcept {
		auto *held = static_cast<Fence *>(context);
		const bool done = (*held)();

		if (done)
			delete held;
		return done;
	};

	/* The library refuses a null callback, and sets the message. */
	if (!fence)
		return add(nullptr, nullptr);

	auto *held = new (std::nothrow) Fence(std::move(fence));
	const int err = held ? add(poll, held) : -ENOMEM;

	if (err)
		delete held;
	return err;
}

inline uint64_t new_stream_number() noexcept
{
	static std::atomic<uint64_t> last;

	return ++last;
}

inline int add_stream_fence(const void *ptr, uint64_t stream, Fence fence) noexcept
{
	return hand_over(std::move(fence), [=](bool (*done)(void *), void *context) {
		return tdma_add_stream_fence(ptr, stream, done, context);
	});
}

} /* namespace detail */

/**
 * add_fence() - Delay the reuse of the buffer that contains @ptr until @fence returns true.
 *
 * @fence is destroyed once it has returned true.
 *
 * Return: 0; -EINVAL if @fence is empty or @ptr is not inside a live buffer; -ENODEV after
 * tdma_detach(); or -ENOMEM if there is no memory to store the fence.
 */
inline int add_fence(const void *ptr, Fence fence) noexcept
{
	return detail::hand_over(std::move(fence), [=](bool (*done)(void *), void *context) {
		return tdma_add_fence(ptr, done, context);
	});
}

/** Type - The size and copy function of an element type that is chosen at run time. */
struct Type {
	size_t size;
	void (*copy)(void *to, const void *from, size_t count);	/* nullptr: copy the bytes */

	template <class T> static constexpr Type of() noexcept
	{
		if constexpr (std::is_trivially_copyable_v<T>)
			return { sizeof(T), nullptr };
		else
			return { sizeof(T), [](void *to, const void *from, size_t count) {
				std::copy_n(static_cast<const T *>(from), count,
					    static_cast<T *>(to));
			} };
	}
};

/** Context - One runtime thread's allocator, stream and random generator. Not thread-safe. */
class Context {
public:
	/** Context() - Without a @seed, each context's random numbers differ. */
	explicit Context(const Allocator &allocator = Allocator(),
			 std::optional<uint32_t> seed = std::nullopt)
		: allocator_(allocator), seed_(seed) {}

	const Allocator &allocator() const noexcept { return allocator_; }

	/** allocate() - Like Allocator::allocate(), in zeroed memory. */
	template <class T> [[nodiscard]] T *allocate(size_t count, size_t align = 0) const
	{
		return allocator_.allocate<T>(count, align, TDMA_ALLOC_ZERO);
	}

	/**
	 * deallocate() - Destroy and free objects, with a fence for the current stream's work.
	 *
	 * The destructors run now. The memory is reused only after the fence completes.
	 *
	 * Return: 0; -EINVAL if @objects is not a live buffer or the stream returns an empty fence;
	 * -ENODEV after tdma_detach(); or -ENOMEM if there is no memory to store the fence. The
	 * objects are untouched on failure.
	 */
	template <class T> int deallocate(T *objects) const
	{
		int err = 0;

		if (objects && stream_)
			err = detail::add_stream_fence(objects, stream_number_, stream_());
		return err ? err : tdma::deallocate(objects);
	}

	/**
	 * set_stream() - Set the current stream, or clear it with nullptr.
	 *
	 * Fences that are added from now on never wait for earlier ones.
	 *
	 * Return: the old stream.
	 */
	Stream set_stream(Stream stream) noexcept
	{
		stream_number_ = detail::new_stream_number();
		return std::exchange(stream_, std::move(stream));
	}

	/**
	 * synchronize() - Wait for the current stream, and then for the allocator's fences.
	 *
	 * Return: 0, -ETIMEDOUT if @timeout_ms expires first, or -ENODEV after tdma_detach().
	 */
	int synchronize(int timeout_ms = -1) const
	{
		using namespace std::chrono;
		const auto deadline = steady_clock::now() + milliseconds(timeout_ms);
		const Fence queued = stream_ ? stream_() : nullptr;

		for (microseconds nap(1); queued && !queued(); nap = std::min(2 * nap, 1000us)) {
			if (timeout_ms >= 0 && steady_clock::now() >= deadline)
				return -ETIMEDOUT;
			std::this_thread::sleep_for(nap);
		}
		if (timeout_ms > 0) {
			const auto left = ceil<milliseconds>(deadline - steady_clock::now());

			timeout_ms = std::max(0, static_cast<int>(left.count()));
		}
		return tdma_synchronize(allocator_.get(), timeout_ms);
	}

	/** random() - The context's random generator, created on first use. */
	std::mt19937 &random()
	{
		if (!seed_)
			seed_ = std::random_device()();
		if (!random_)
			random_ = std::make_unique<std::mt19937>(*seed_);
		return *random_;
	}

	/** copy_bytes() - Like memcpy(), but the pointers may be null if @size is 0. */
	static void copy_bytes(void *to, const void *from, size_t size) noexcept
	{
		if (size)
			std::memcpy(to, from, size);
	}

	/** copy_items() - Copy-assign to @count already constructed objects of @type. */
	static void copy_items(const Type &type, void *to, const void *from, size_t count)
	{
		if (type.copy)
			type.copy(to, from, count);
		else
			copy_bytes(to, from, detail::array_bytes(count, type.size));
	}

	/** copy() - Like copy_items(), for a type known at compile time. */
	template <class T> static void copy(T *to, const T *from, size_t count)
	{
		copy_items(Type::of<T>(), to, from, count);
	}

private:
	Allocator allocator_;
	Stream stream_;
	uint64_t stream_number_ = 0;
	std::optional<uint32_t> seed_;
	std::unique_ptr<std::mt19937> random_;
};

} /* namespace tdma */

#endif /* TDMA_TDMA_HPP */
