import type { FeatureModel } from '../../feature';
import type { ImageStatus } from './status';

export interface ImagesSpecPart {
  /** The container images to pull before a task asks for them, in order. */
  readonly images?: readonly string[];
}

export interface ImagesStatusPart {
  readonly images?: readonly ImageStatus[];
}

export const IMAGES_MODEL: FeatureModel<ImagesSpecPart> = { omissions: { images: 'prefetched images' } };
