/* What every kernel starts from: types, conversions, vector accesses and the order between kernels. NVRTC
 * finds no system headers, so nothing else is assumed.
 *
 * An element has a storage type, in memory, and a compute type, in registers. */
#ifndef SG_PRELUDE_CUH
#define SG_PRELUDE_CUH

#define SG_DEVICE __device__ __forceinline__

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef unsigned long long uint64_t;

struct sg_half {
    uint16_t bits;
};
struct sg_bfloat {
    uint16_t bits;
};
struct sg_bool {
    uint8_t bits; /* any value but 0 is true */
};
struct alignas(64) sg_tensor_map {
    uint64_t opaque[16];
};

/* Sizes, as types. A generator writes one that may differ between shapes as sg_size<N>, as sg_divisor<N> if
 * the kernel often divides by it, or as sg_bits<N> for a literal. In a kernel that serves many shapes, those
 * have become sg_argument and sg_divisor_argument: see lift.h. */
template <int64_t Value> struct sg_fixed {
    static constexpr bool is_known = true;
    static constexpr int64_t known = Value;

    static SG_DEVICE int32_t narrow() {
        return (int32_t)Value;
    }
    static SG_DEVICE int64_t wide() {
        return Value;
    }
    /* Of unsigned numbers. A divisor of 0 counts as 1. */
    template <class U> static SG_DEVICE U quotient(U number) {
        return number / (U)(Value > 0 ? Value : 1);
    }
    template <class U> static SG_DEVICE U remainder(U number) {
        return number % (U)(Value > 0 ? Value : 1);
    }
};
template <int64_t Value> using sg_size = sg_fixed<Value>;
template <int64_t Value> using sg_divisor = sg_fixed<Value>;
template <uint64_t Bits> using sg_bits = sg_fixed<(int64_t)Bits>;

template <class I, class Size> SG_DEVICE I sg_get() {
    if constexpr (sizeof(I) == 8)
        return Size::wide();
    else
        return Size::narrow();
}

/* The first parameter of a kernel that serves many shapes. */
template <int Count> struct sg_arguments { int64_t at[Count]; };

/* `Words` reads that parameter. */
template <class Words, int Number> struct sg_argument {
    static constexpr bool is_known = false;
    static constexpr int64_t known = 0;

    static SG_DEVICE int32_t narrow() {
        return Words::template narrow<8 * Number>();
    }
    static SG_DEVICE int64_t wide() {
        return Words::template wide<8 * Number>();
    }
};

/* The next argument holds a multiplier and a shift, which divide numbers below 2^31. */
template <class Words, int Number> struct sg_divisor_argument : sg_argument<Words, Number> {
    template <class U> static SG_DEVICE U quotient(U number) {
        if constexpr (sizeof(U) == 8) {
            return number / divisor<U>();
        } else {
            uint32_t multiplier = Words::template narrow<8 * Number + 8>();
            return ((uint32_t)((uint64_t)number * multiplier >> 32) + number) >>
                   Words::template narrow<8 * Number + 12>();
        }
    }
    template <class U> static SG_DEVICE U remainder(U number) {
        return number - quotient(number) * divisor<U>();
    }
    template <class U> static SG_DEVICE U divisor() {
        U value = sg_get<U, sg_argument<Words, Number>>();
        return value > 0 ? value : 1;
    }
};

#ifndef SG_HOST_SHIM

/* Defines `sg_words` for a kernel. They name its parameter as the compiler does in PTX, so that the templates
 * reach it without passing it on, and each word becomes an operand from constant memory. All code that reads
 * them must be inlined, or the assembler refuses the name. */
#define SG_DEFINE_WORDS(kernel) SG_DEFINE_WORDS_OF(kernel)
#define SG_DEFINE_WORDS_OF(kernel) \
    struct sg_words { \
        template <int Byte> static SG_DEVICE int32_t narrow() { \
            int32_t word; \
            asm("ld.param.s32 %0, [" #kernel "_param_0+%1];" : "=r"(word) : "n"(Byte)); \
            return word; \
        } \
        template <int Byte> static SG_DEVICE int64_t wide() { \
            int64_t word; \
            asm("ld.param.s64 %0, [" #kernel "_param_0+%1];" : "=l"(word) : "n"(Byte)); \
            return word; \
        } \
    };
#define SG_DYNAMIC_SHARED(name) extern __shared__ __align__(1024) unsigned char name[]

SG_DEVICE float sg_half_bits_to_float(uint16_t bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

SG_DEVICE uint16_t sg_float_to_half_bits(float value) {
    uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

SG_DEVICE uint16_t sg_float_to_bfloat_bits(float value) {
#if __CUDA_ARCH__ >= 800
    uint16_t bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
#else
    uint32_t bits = __float_as_uint(value);
    return value != value ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
#endif
}

/* NaN wins. */
SG_DEVICE float sg_larger(float a, float b) {
#if __CUDA_ARCH__ >= 800
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
#else
    return a > b || a != a ? a : b;
#endif
}

SG_DEVICE float sg_smaller(float a, float b) {
#if __CUDA_ARCH__ >= 800
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
#else
    return a < b || a != a ? a : b;
#endif
}

/* Waits until the kernels before this one have finished and their writes are visible. */
SG_DEVICE void sg_await_inputs() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/* Lets the next kernel start, up to its own sg_await_inputs(). */
SG_DEVICE void sg_release_dependents() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}
#endif

#include "scalar_math.h"

template <class A, class B> constexpr bool sg_same = false;
template <class A> constexpr bool sg_same<A, A> = true;
template <class T> constexpr bool sg_is_real = sg_same<T, float> || sg_same<T, double>;

template <class Storage> struct sg_compute_of { typedef Storage type; };
template <> struct sg_compute_of<sg_half> { typedef float type; };
template <> struct sg_compute_of<sg_bfloat> { typedef float type; };
template <> struct sg_compute_of<sg_bool> { typedef bool type; };
template <class Storage> using sg_compute = typename sg_compute_of<Storage>::type;

template <class T> struct sg_sum_type { typedef float type; };
template <> struct sg_sum_type<int8_t> { typedef int32_t type; };
template <> struct sg_sum_type<uint8_t> { typedef int32_t type; };
/* What the fast kernels add up products of such elements in. */
template <class T> using sg_sum_of = typename sg_sum_type<T>::type;

template <class Storage> SG_DEVICE sg_compute<Storage> sg_widen(Storage stored) {
    if constexpr (sg_same<Storage, sg_half>)
        return sg_half_bits_to_float(stored.bits);
    else if constexpr (sg_same<Storage, sg_bfloat>)
        return __uint_as_float((uint32_t)stored.bits << 16);
    else if constexpr (sg_same<Storage, sg_bool>)
        return stored.bits != 0;
    else
        return stored;
}

template <class Storage> SG_DEVICE Storage sg_narrow(sg_compute<Storage> value) {
    if constexpr (sg_same<Storage, sg_half>)
        return {sg_float_to_half_bits(value)};
    else if constexpr (sg_same<Storage, sg_bfloat>)
        return {sg_float_to_bfloat_bits(value)};
    else if constexpr (sg_same<Storage, sg_bool>)
        return {(uint8_t)value};
    else
        return value;
}

/* A graph rounds each operator's result. Fused into a sum, a * b - a * b would not be 0. */
SG_DEVICE float sg_unfused_product(float a, float b) {
    return __fmul_rn(a, b);
}

SG_DEVICE double sg_unfused_product(double a, double b) {
    return __dmul_rn(a, b);
}

/* Saturates, and gives 0 for NaN, where the instruction alone gives the lowest integer. */
SG_DEVICE int64_t sg_truncate(float value) {
    return value != value ? 0 : __float2ll_rz(value);
}

SG_DEVICE int64_t sg_truncate(double value) {
    return value != value ? 0 : __double2ll_rz(value);
}

/* As sg_number_cast, from a compute type. */
template <class Storage, class From> SG_DEVICE sg_compute<Storage> sg_cast(From value) {
    typedef sg_compute<Storage> To;
    if constexpr (sg_same<To, bool>)
        return value != 0;
    else if constexpr (sg_is_real<To> && !sg_is_real<From> && sizeof(From) == 8)
        return sg_widen(sg_narrow<Storage>((To)(double)value));
    else if constexpr (sg_is_real<To> || !sg_is_real<From>)
        return sg_widen(sg_narrow<Storage>((To)value));
    /* Many GPUs convert to 64 bits slowly. A larger float's low byte is 0, unless it saturates. */
    else if constexpr (sg_same<From, float> && sizeof(To) == 1)
        return fabsf(value) < 0x1p31f ? (To)(int32_t)value : value >= 0x1p63f ? (To)-1 : (To)0;
    else if constexpr (sg_same<To, uint64_t>)
        return value >= (From)0x1p64 ? ~0ULL : value >= (From)0x1p63 ? (To)value : (To)sg_truncate(value);
    else
        return (To)sg_truncate(value);
}

/* N elements that move in one access: a power of two, of at most 16 bytes. */
template <class Storage, int N> struct alignas(sizeof(Storage) * N) sg_vector { Storage at[N]; };

/* The word that the compiler is sure to move with one instruction. */
template <int Bytes> struct sg_word_of { typedef uint4 type; };
template <> struct sg_word_of<8> { typedef uint2 type; };
template <> struct sg_word_of<4> { typedef uint32_t type; };
template <> struct sg_word_of<2> { typedef uint16_t type; };
template <> struct sg_word_of<1> { typedef uint8_t type; };

template <class Storage, int N> union sg_piece {
    typename sg_word_of<N * sizeof(Storage)>::type whole;
    Storage at[N];
};

/* Moves N elements, Piece at a time and then in smaller pieces. The address is aligned to Piece elements. */
template <int N, int Piece = N, class Storage>
SG_DEVICE void sg_load_vector(const Storage *from, sg_compute<Storage> *values) {
    if constexpr (Piece > N || Piece * sizeof(Storage) > 16) {
        sg_load_vector<N, Piece / 2>(from, values);
    } else {
#pragma unroll
        for (int first = 0; first + Piece <= N; first += Piece) {
            sg_piece<Storage, Piece> piece;
            piece.whole = *(const decltype(piece.whole) *)(from + first);
#pragma unroll
            for (int i = 0; i < Piece; i++) values[first + i] = sg_widen(piece.at[i]);
        }
        if constexpr (N % Piece != 0)
            sg_load_vector<N % Piece, Piece>(from + N / Piece * Piece, values + N / Piece * Piece);
    }
}

template <int N, int Piece = N, class Storage>
SG_DEVICE void sg_store_vector(Storage *to, const sg_compute<Storage> *values) {
    if constexpr (Piece > N || Piece * sizeof(Storage) > 16) {
        sg_store_vector<N, Piece / 2>(to, values);
    } else {
#pragma unroll
        for (int first = 0; first + Piece <= N; first += Piece) {
            sg_piece<Storage, Piece> piece;
#pragma unroll
            for (int i = 0; i < Piece; i++) piece.at[i] = sg_narrow<Storage>(values[first + i]);
            *(decltype(piece.whole) *)(to + first) = piece.whole;
        }
        if constexpr (N % Piece != 0)
            sg_store_vector<N % Piece, Piece>(to + N / Piece * Piece, values + N / Piece * Piece);
    }
}

SG_DEVICE void sg_report_failure(uint32_t *status, uint32_t step_number) {
    *(volatile uint32_t *)status = step_number + 1;
}

#endif
