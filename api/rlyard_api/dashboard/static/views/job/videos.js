// Recordings of evaluations: one player, and a button for each.

import { get, jobPath, unlessGone } from "../../api/client.js";
import { fetchFile, saveFile } from "../../api/files.js";
import { isActive } from "../../api/job.js";
import { h, patch } from "../../base/dom.js";
import { compact, whole } from "../../base/format.js";
import { actionButton, toggle, toggleGroup } from "../../widgets/buttons.js";
import { empty, loading } from "../../widgets/notices.js";
import { following } from "./follow.js";

export function videosTab({ route, signal }) {
  const list = h("div.stack", loading("videos"));
  const player = h("video", { controls: true, loop: true, playsinline: true, hidden: true });
  let playing = {};

  async function play(job, video, current) {
    if (video.id === playing.id) return;
    const path = jobPath(job.id, `/videos/${video.id}`);
    const blob = await fetchFile(path, {}, current).catch(unlessGone);
    if (!blob) return;
    URL.revokeObjectURL(player.src);
    Object.assign(player, { src: URL.createObjectURL(blob), muted: true, hidden: false });
    player.autoplay = !matchMedia("(prefers-reduced-motion)").matches;
    player.ariaLabel = `Evaluation at step ${whole(video.step)}`;
    playing = { ...video, blob };
  }

  async function refresh(job, current) {
    const { videos } = await get(jobPath(job.id, "/videos"), {}, current);
    if (!videos.length) {
      player.hidden = true;
      return patch(list, noVideos(job));
    }
    const atStep = (step) => videos.find((video) => video.step === step);
    await play(
      job,
      atStep(Number(route.query.get("video") ?? playing.step)) ?? videos.at(-1),
      current,
    );
    const steps = videos.map(({ id, step }) =>
      toggle(compact(step), id === playing.id, () => route.set({ video: step })),
    );
    const save = () => saveFile(playing.blob, `${job.id}-${playing.step}.mp4`);
    patch(
      list,
      h(
        "div.toolbar",
        h(
          "div.cluster",
          h("span.hint", "Evaluation at step"),
          toggleGroup("Evaluation at step", steps),
        ),
        playing.blob && actionButton("Download", "download", save),
      ),
    );
  }

  const tab = following(signal, h("div.stack", list, player), refresh);
  route.watch(["video"], tab.refresh, signal);
  signal.addEventListener("abort", () => URL.revokeObjectURL(player.src));
  return tab;
}

function noVideos(job) {
  if (!job.spec.evaluation?.video) {
    return empty("This job records no videos", "Clone it with `evaluation.video` set to true.");
  }
  return isActive(job)
    ? empty("No videos yet", "One is recorded at each evaluation.")
    : empty("No videos", "No evaluation was recorded. The log may say why.");
}
