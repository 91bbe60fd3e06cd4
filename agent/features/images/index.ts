import * as z from 'zod/mini';
import type { ImagesSpecPart } from '../../../lib/model/features/images';
import { schemaFor } from '../../../lib/model/schema-for';
import type { Module } from '../../core/modules/module';
import { prefetchSteps } from './boot';
import { Prefetcher } from './prefetcher';
import { ImageReconciler } from './reconciler';

export const IMAGES: Module<ImagesSpecPart> = {
  name: 'images',
  spec: schemaFor<ImagesSpecPart>()(z.object({ images: z.optional(z.array(z.string())) })),
  // An empty list still starts the part, which removes the images of the last one.
  follow: (_, wanted, before) => (before.images && !wanted.images ? { part: { images: [] }, lacks: [] } : undefined),
  boot: { background: ({ host, spec }) => (spec.images ? prefetchSteps(host, spec) : []) },
  start(ports, { host }) {
    const { images } = ports.spec;
    return images && { part: new ImageReconciler(ports, new Prefetcher(host, images)) };
  },
};
