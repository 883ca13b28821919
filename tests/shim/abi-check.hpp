// Compile-time comparison of gputap's declarations with a vendor's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

// The vendors have a dim3 of their own.
#define dim3 gputap_dim3
#include "gputap/abi.h"
#undef dim3

// Two parameters are passed alike if they agree in size and in being a struct or not.
template <class... Ours, class Result, class... Theirs>
constexpr bool passed_alike(int (*)(Ours...), Result (*)(Theirs...))
{
	if constexpr (sizeof...(Ours) != sizeof...(Theirs))
		return false;
	else
		return sizeof(Result) == sizeof(int) &&
		       ((sizeof(Ours) == sizeof(Theirs) &&
			 std::is_class_v<Ours> == std::is_class_v<Theirs> &&
			 !std::is_floating_point_v<Theirs>)&&...);
}

// A widest row passes words on, so any list of at most as many words will do.
template <class... Ours, class Result, class... Theirs>
constexpr bool passed_within(int (*)(Ours...), Result (*)(Theirs...))
{
	return sizeof...(Theirs) <= sizeof...(Ours) && ((sizeof(Ours) == 8) && ...) &&
	       ((sizeof(Theirs) <= 8 && !std::is_class_v<Theirs>)&&...);
}

#define SAME_NUMBER(ours, theirs) static_assert((long)(ours) == (long)(theirs), #ours)
#define SAME_SIZE(ours, theirs) static_assert(sizeof(ours) == sizeof(theirs), #ours)
#define SAME_PLACE(ours, our_member, theirs, their_member)                                         \
	static_assert(offsetof(ours, our_member) == offsetof(theirs, their_member),                \
		      #ours "." #our_member)
#define SAME_MEMBER(ours, our_member, theirs, their_member)                                        \
	SAME_PLACE(ours, our_member, theirs, their_member);                                        \
	SAME_SIZE(ours::our_member, theirs::their_member)
