import { load } from 'js-yaml';
import { z } from 'zod';
import { Deployment } from '../../deployment/deployment.ts';
import { defineCommand, STACK_FLAG } from '../shell/command.ts';
import { readManifestFile } from '../shell/manifest-input.ts';

const eventSchema = z.object({
  source: z.string().min(1),
  'detail-type': z.string().min(1),
  resources: z.array(z.string()).optional(),
  detail: z.looseObject({}).default({}),
});

export default defineCommand({
  summary: "Send EventBridge an event, for controllers' triggers",
  operands: ['FILE'],
  flags: {
    bus: { type: 'string', value: 'NAME', help: 'the event bus (default: default)' },
    ...STACK_FLAG,
  },
  async run([file = ''], flags) {
    // TextDecoder drops a byte order mark.
    const parsed = eventSchema.safeParse(load(new TextDecoder().decode(await readManifestFile(file))));
    if (!parsed.success) {
      const wrong = parsed.error.issues[0]?.path.join('.') || 'the document';
      throw new Error(
        `${file}: ${wrong} is missing or wrong; write {"source":"shop","detail-type":"Sold","detail":{}}`,
      );
    }
    const { source: Source, 'detail-type': DetailType, resources: Resources, detail } = parsed.data;
    const { aws } = await Deployment.fromFlags(flags);
    const { EventBridgeClient, PutEventsCommand } = await import('@aws-sdk/client-eventbridge');
    const entry = { Source, DetailType, Resources, Detail: JSON.stringify(detail), EventBusName: flags.bus };
    const { Entries: [result] = [] } = await new EventBridgeClient(aws).send(
      new PutEventsCommand({ Entries: [entry] }),
    );
    if (!result?.EventId) throw new Error(`EventBridge refused it: ${result?.ErrorMessage}`);
    console.log(`sent ${result.EventId}`);
  },
});
