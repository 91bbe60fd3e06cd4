import type { ImagesSpecPart } from '../../model/features/images';
import type { FeatureContext, NodeFeature } from '../../node/feature';
import { PrefetchedImages } from './prefetched-images';

/** The container images that an instance pulls before a task asks for them. */
export function imagesFeature({ scope }: FeatureContext): NodeFeature<ImagesSpecPart> & { list: PrefetchedImages } {
  const list = new PrefetchedImages(scope);
  return {
    list,
    spec: () => ({ images: list.names.length > 0 ? list.names : undefined }),
    settle: () => list.settle(),
  };
}
