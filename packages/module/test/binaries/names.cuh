// Kernels that are compiled only for their names. `npm run build:binaries` lists those in names.tsv.gz.

#include <cub/cub.cuh>
#include <cuda/std/array>
#include <cuda/std/complex>
#include <cuda/std/tuple>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <thrust/binary_search.h>
#include <thrust/device_vector.h>
#include <thrust/extrema.h>
#include <thrust/inner_product.h>
#include <thrust/iterator/zip_iterator.h>
#include <thrust/merge.h>
#include <thrust/partition.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

enum class Mode : char { fast, exact };
enum Plain { first, second };
struct Pair { int a; float b; __device__ int get() const { return a; } __device__ void operator()(int) {} };
template <class T, int N = 2> struct Tile { using type = T; static constexpr int size = N; struct Row {}; };
template <class... T> struct List {};
struct [[gnu::abi_tag("v2")]] Tagged {};
__device__ int total;
__device__ float twice(float x) { return 2 * x; }
namespace ns {
__device__ float halve(float x) { return x / 2; }
template <class T> __device__ T same(T x) { return x; }
template <class T, unsigned N> __global__ void iterate(T *, const T *__restrict__, T, size_t) {}
inline namespace v1 { template <class T> __global__ void versioned(Tile<T>, typename Tile<T, 3>::Row *) {} }
}
namespace { struct Hidden {}; template <class T> __global__ void hidden(T *, Hidden) {} }

template <class T> __global__ void one(T) {}
template <class T> __global__ void pointers(T *, const T *, volatile T *const *, T (*)[4], const T (*)[2][3]) {}
template <class... A> __global__ void pack(A...) {}
template <class T, class... A> __global__ void tail(List<T, A...>, List<A *...>, const A *...) {}
template <auto V> __global__ void value(decltype(V)) {}
template <int... N> __global__ void counts(Tile<int, sizeof...(N)>, Tile<char, N>...) {}
template <template <class, int> class C, class T> __global__ void nested(C<T, 1>, C<C<T, 2>, 3> *) {}
template <class T> __global__ void member(typename T::type *, Tile<int, T::size>) {}
template <int N> __global__ void sums(Tile<int, N + 1>, Tile<int, (N > 2 ? N * 2 : -N)>, Tile<int, (N << 1) % 3>, float (*)[N]) {}
template <class T> __global__ void sized(Tile<T, sizeof(T)>, Tile<T, static_cast<int>(sizeof(T))>) {}
template <class T> __global__ void deduced(T, decltype(T() * 2)) {}
template <class T> __global__ typename std::enable_if<std::is_arithmetic<T>::value && !std::is_same<T, bool>::value>::type guarded(T) {}
template <class T, std::enable_if_t<(sizeof(T) > 1), int> = 0> __global__ void wide(T) {}
template <float (*F)(float)> __global__ void apply(float *) {}
template <int *P> __global__ void at() {}

template <class... K> void keep(K... kernels) { static const void *volatile sink; ((sink = (const void *)kernels), ...); }

template <class... T> void ofTypes() {
  (keep(one<T>, pointers<T>, ns::iterate<T, 8>, ns::versioned<T>, hidden<T>, pack<T, T *, int>, sized<T>), ...);
  keep(pack<T...>, tail<T...>);
}

template <class T> void lambdas(T x, int) {
  auto plain = [=] __device__(T y, int) { return x + y; };
  auto empty = [] __device__() {};
  one<<<1, 1>>>(plain);
  pack<<<1, 1>>>(plain, empty, x);
}

template <class T> void library() {
  thrust::device_vector<T> a(8), b(8), c(16);
  thrust::sequence(a.begin(), a.end());
  thrust::sort_by_key(a.begin(), a.end(), b.begin());
  thrust::sort(a.begin(), a.end(), [] __host__ __device__(T x, T y) { return x > y; });
  thrust::inclusive_scan(a.begin(), a.end(), b.begin());
  thrust::inner_product(a.begin(), a.end(), b.begin(), T());
  thrust::max_element(a.begin(), a.end());
  thrust::unique(a.begin(), a.end());
  thrust::merge(a.begin(), a.end(), b.begin(), b.end(), c.begin());
  thrust::lower_bound(a.begin(), a.end(), b.begin(), b.end(), c.begin());
  thrust::transform(a.begin(), a.end(), b.begin(), thrust::placeholders::_1 * 2 + 1);
  thrust::for_each_n(thrust::make_zip_iterator(a.begin(), b.begin()), 8, [] __device__(thrust::tuple<T, T>) {});
  thrust::reduce_by_key(a.begin(), a.end(), b.begin(), c.begin(), c.begin() + 8);
  size_t bytes;
  T *p = nullptr;
  int *n = nullptr;
  cub::DeviceReduce::Sum(nullptr, bytes, p, p, 8);
  cub::DeviceScan::ExclusiveSum(nullptr, bytes, p, p, 8);
  cub::DeviceSelect::Flagged(nullptr, bytes, p, n, p, n, 8);
  cub::DeviceSegmentedReduce::Max(nullptr, bytes, p, p, 1, n, n + 1);
  cub::DeviceRunLengthEncode::Encode(nullptr, bytes, p, p, n, n, 8);
  cub::DeviceHistogram::HistogramEven(nullptr, bytes, p, n, 4, T(0), T(3), 8);
}

void all() {
  ofTypes<bool, char, signed char, unsigned char, short, unsigned, long, unsigned long long, __int128, wchar_t, char16_t>();
  ofTypes<float, double, __half, __nv_bfloat162, float4, dim3, Mode, Pair, Tagged, Tile<Tile<int>>, List<>, List<List<>, int>>();
  ofTypes<cuda::std::complex<float>, cuda::std::tuple<int, float>, cuda::std::array<int *, 3>, std::pair<int, Pair>>();
  ofTypes<void *, const char *, float (*)(float, int *), int Pair::*, int (Pair::*)() const, decltype(nullptr)>();
  keep(pack<>, tail<Tile<int>>, counts<>, counts<1, 2, 3>, nested<Tile, float>, member<Tile<double, 5>>, sums<3>, at<&total>);
  keep(value<-1>, value<2u>, value<3l>, value<4ull>, value<true>, value<'x'>, value<short(-5)>, value<Mode::exact>, value<second>);
  keep(deduced<float>, guarded<int>, wide<double>, apply<twice>, apply<ns::halve>, apply<ns::same<float>>);
  keep(one<List<int &, const int &&, int[3], void(int), void() noexcept, std::string, std::allocator<int>>>);
  lambdas(1.f, 0), lambdas(1, 0);
  library<int>(), library<float>();
}
