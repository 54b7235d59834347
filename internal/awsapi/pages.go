package awsapi

import "context"

// Paginator is what the SDK's paginators have in common.
type Paginator[Page, Options any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (Page, error)
}

// Collect returns the items of every page, or nothing: part of a list would
// make the rest look absent.
func Collect[Page, Options, Item any](
	ctx context.Context, pages Paginator[Page, Options], items func(Page) []Item,
) ([]Item, error) {
	var all []Item
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		listed := items(page)
		if err := RequireList(listed); err != nil {
			return nil, err
		}
		all = append(all, listed...)
	}
	return all, nil
}
