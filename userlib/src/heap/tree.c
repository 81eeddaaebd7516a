// SPDX-License-Identifier: MIT
#include "heap/tree.h"

static void attach(struct tdma_extent **link, struct tdma_extent *e)
{
	*link = e;
	e->link = link;
}

static bool is_unsorted(const struct tdma_extent *e)
{
	return e && e->priority >= TDMA_UNSORTED;
}

/* Splits the tree @rest into the two subtrees of @e. */
static void split_around(struct tdma_extent *e, struct tdma_extent *rest)
{
	struct tdma_extent **left = &e->left, **right = &e->right;

	while (rest) {
		if (tdma_tree_before(rest, e)) {
			attach(left, rest);
			left = &rest->right;
			rest = rest->right;
		} else {
			attach(right, rest);
			right = &rest->left;
			rest = rest->left;
		}
	}
	*left = NULL;
	*right = NULL;
}

void tdma_tree_insert(struct tdma_extent **root, struct tdma_extent *e)
{
	struct tdma_extent **link = root;

	tdma_assert(!is_unsorted(*root));
	e->priority = checksum_of(checksum_of(e->offset, 0), e->offset) % TDMA_UNSORTED;
	while (*link && (*link)->priority > e->priority) {
		tdma_forget_room_bounds(*link);
		link = tdma_tree_before(e, *link) ? &(*link)->left : &(*link)->right;
	}
	tdma_forget_room_bounds(e);
	split_around(e, *link);
	attach(link, e);
}

void tdma_tree_sort(struct tdma_extent **root)
{
	struct tdma_extent *unsorted[TDMA_MAX_UNSORTED + 1];
	size_t count = 0;

	while (is_unsorted(*root)) {
		unsorted[count++] = *root;
		tdma_tree_remove(*root);
	}
	while (count)
		tdma_tree_insert(root, unsorted[--count]);
}

void tdma_tree_remove_inner(struct tdma_extent *e)
{
	struct tdma_extent *left = e->left, *right = e->right;
	struct tdma_extent **link = e->link;

	while (left && right) {
		if (left->priority > right->priority) {
			tdma_forget_room_bounds(left);
			attach(link, left);
			link = &left->right;
			left = left->right;
		} else {
			tdma_forget_room_bounds(right);
			attach(link, right);
			link = &right->left;
			right = right->left;
		}
	}
	attach(link, left ? left : right);
}

static struct tdma_extent *earlier(struct tdma_extent *a, struct tdma_extent *b)
{
	return !a || (b && tdma_tree_precedes(b, a->size, a->offset)) ? b : a;
}

struct tdma_extent *tdma_tree_ceiling(struct tdma_extent *e, size_t size, size_t offset)
{
	struct tdma_extent *unsorted = NULL, *sorted = NULL;

	for (; is_unsorted(e); e = e->right)
		if (!tdma_tree_precedes(e, size, offset))
			unsorted = earlier(unsorted, e);
	while (e) {
		bool too_early = tdma_tree_precedes(e, size, offset);

		sorted = too_early ? sorted : e;
		e = too_early ? e->right : e->left;
	}
	return earlier(unsorted, sorted);
}

/* No extent of the sorted tree @e has more room than this. */
static size_t most_room(const struct tdma_extent *e, size_t align)
{
	if (!e)
		return 0;
	return tdma_tree_is_leaf(e) ? tdma_room(e, align) : tdma_room_bound(e, align);
}

static struct tdma_extent *search_sorted(struct tdma_extent *e,
					 const struct tdma_room_search *search)
{
	size_t align = search->align;
	struct tdma_extent *found;

	if (most_room(e, align) < search->size)
		return NULL;
	if (tdma_tree_before(search->after, e)) {
		found = search_sorted(e->left, search);
		if (found || tdma_room(e, align) >= search->size)
			return found ?: e;
	}
	found = search_sorted(e->right, search);
	if (!found && !tdma_tree_is_leaf(e)) {
		size_t below = max_size(most_room(e->left, align), most_room(e->right, align));

		if (below != SIZE_MAX)
			tdma_set_room_bound(search->descriptors, e, align,
					    max_size(below, tdma_room(e, align)));
	}
	return found;
}

struct tdma_extent *tdma_tree_next_with_room(struct tdma_extent *e,
					     const struct tdma_room_search *search)
{
	struct tdma_extent *unsorted = NULL;

	for (; is_unsorted(e); e = e->right)
		if (tdma_room(e, search->align) >= search->size &&
		    tdma_tree_before(search->after, e))
			unsorted = earlier(unsorted, e);
	return earlier(unsorted, search_sorted(e, search));
}
