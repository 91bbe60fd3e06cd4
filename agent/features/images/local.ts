import type { ImagesStatusPart } from '../../../lib/model/features/images';
import { imageSentences } from '../../../lib/model/features/images/status';
import type { CoreStatus } from '../../../lib/model/protocol';
import { except, leaveOut } from '../../core/control/cuts';
import type { LocalModule } from '../../core/modules/local-module';

type Status = CoreStatus & ImagesStatusPart;

const lastImages = leaveOut(
  'images',
  ({ images }: Status) => images,
  ({ images = [] }: Status, gone) => ({ images: except(images, gone) }),
);

export const IMAGES_LOCAL: LocalModule<ImagesStatusPart> = {
  statusLines: ({ images }) => ({ notes: imageSentences(images) }),
  cuts: [{ rank: 15, cutter: lastImages }],
};
