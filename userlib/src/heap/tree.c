// SPDX-License-Identifier: MIT
#include "heap/tree.h"

/* Splits the tree @rest into the two subtrees of @e. */
static void split_around(struct tdma_extent *e, struct tdma_extent *rest)
{
	struct tdma_extent **left = &e->left, **right = &e->right;

	while (rest) {
		if (tdma_tree_before(rest, e)) {
			tdma_tree_attach(left, rest);
			left = &rest->right;
			rest = rest->right;
		} else {
			tdma_tree_attach(right, rest);
			right = &rest->left;
			rest = rest->left;
		}
	}
	*left = NULL;
	*right = NULL;
}

void tdma_tree_insert_among(struct tdma_extent **root, struct tdma_extent *e)
{
	struct tdma_extent **link = root;

	while (*link && (*link)->priority > e->priority)
		link = tdma_tree_before(e, *link) ? &(*link)->left : &(*link)->right;
	split_around(e, *link);
	tdma_tree_attach(link, e);
}

void tdma_tree_remove_inner(struct tdma_extent *e)
{
	struct tdma_extent *left = e->left, *right = e->right;
	struct tdma_extent **link = e->link;

	while (left && right) {
		if (left->priority > right->priority) {
			tdma_tree_attach(link, left);
			link = &left->right;
			left = left->right;
		} else {
			tdma_tree_attach(link, right);
			link = &right->left;
			right = right->left;
		}
	}
	tdma_tree_attach(link, left ? left : right);
}
